//! Keys and certificates differ every time, so Helm and OpenSSL check ours instead.

use std::fs;
use std::process::Command;

use super::{reference, render};
use crate::support::{run, tool};

#[test]
fn openssl_and_helm_accept_our_certificates_and_we_accept_helms() {
    const SIGN: &str = r#"{{ $leaf := genSignedCertWithKey "leaf" (list "10.0.0.1") (list "a.example") 30 $ca (genPrivateKey "ecdsa") }}"#;
    const PRINT: &str = "{{ $ca.Cert }}|{{ $leaf.Cert }}|{{ $ca.Key }}";
    type Engine = fn(&str) -> Vec<u8>;
    let ours: Engine = |text| render(text).unwrap();
    let helm: Engine = |text| reference::render_all(&[text.to_owned()], &[true]).remove(0).unwrap();
    let with_key = |kind| format!("genCAWithKey \"ca\" 30 (genPrivateKey \"{kind}\")");
    for (maker, signer, authority) in [
        (ours, helm, "genCA \"ca\" 30".to_owned()),
        (helm, ours, "genCA \"ca\" 30".to_owned()),
        (ours, ours, with_key("ecdsa")),
        (ours, helm, with_key("ed25519")),
        (helm, ours, with_key("ed25519")),
    ] {
        let made = maker(&format!("{{{{ $ca := {authority} }}}}{{{{ quote (b64enc $ca.Cert) (b64enc $ca.Key) }}}}"));
        let signed =
            signer(&format!("{{{{ $ca := buildCustomCert {} }}}}{SIGN}{PRINT}", String::from_utf8(made).unwrap()));
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in ["ca", "leaf", "key"].into_iter().zip(signed.split(|byte| *byte == b'|')) {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let openssl = |args: &str| run(Command::new(tool("openssl")).current_dir(&directory).args(args.split(' ')));
        openssl("verify -CAfile ca -purpose sslserver -verify_hostname a.example -verify_ip 10.0.0.1 leaf");
        assert_eq!(openssl("pkey -in key -pubout"), openssl("x509 -in ca -noout -pubkey"), "{authority}");
    }
}
