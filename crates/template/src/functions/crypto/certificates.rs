//! X.509 certificates, with the uses and extensions that Sprig gives them.

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rand::rngs::StdRng;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod,
    KeyUsagePurpose, PublicKeyData, SanType,
};
use sha2::{Digest, Sha256};

use super::keys::{Key, to_pem};
use crate::Param::{self, Int, List, String as Text};
use crate::functions::encoding::decode_base64;
use crate::functions::random::make_up;
use crate::functions::{Args, Function, pure, stateful};
use crate::{Error, Made, Object, Result, Run, Str, Value};

const TYPE_NAME: &str = "sprig.certificate";
const AUTHORITY: Param = Param::Object(TYPE_NAME);

pub const TABLE: &[Function] = &[
    stateful("genCA", &[Text, Int], generate),
    stateful("genCAWithKey", &[Text, Int, Text], generate),
    stateful("genSelfSignedCert", &[Text, List, List, Int], generate),
    stateful("genSelfSignedCertWithKey", &[Text, List, List, Int, Text], generate),
    stateful("genSignedCert", &[Text, List, List, Int, AUTHORITY], generate),
    stateful("genSignedCertWithKey", &[Text, List, List, Int, AUTHORITY, Text], generate),
    pure("buildCustomCert", &[Text, Text], |a| {
        let given = Certificate { cert: decode_base64(a.text(0))?.into(), key: decode_base64(a.text(1))?.into() };
        given.issuer()?;
        Ok(Value::object(given))
    }),
];

/// A certificate and its private key, in PEM.
pub struct Certificate {
    pub cert: Str,
    pub key: Str,
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        TYPE_NAME
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Cert", self.cert.clone().into()), ("Key", self.key.clone().into())]
    }
}

impl Certificate {
    fn issuer(&self) -> Result<Issuer<'static, Key>> {
        let block = pem::parse(&*self.cert).map_err(|_| Error::new("the certificate is not in PEM"))?;
        Issuer::from_ca_cert_der(&block.contents().into(), Key::from_pem(&self.key)?).map_err(invalid)
    }
}

fn invalid(error: rcgen::Error) -> Error {
    Error::new(format!("the certificate cannot be used: {error}"))
}

/// What a call asks for, besides the common name.
struct Order<'a> {
    is_authority: bool,
    names: Vec<SanType>,
    days: i64,
    issuer: Option<&'a Certificate>,
    key: Option<&'a Str>,
}

impl<'a> Order<'a> {
    fn new(args: Args<'a>) -> Result<Self> {
        let (is_authority, names, days) = match &args[1..] {
            [Value::List(addresses), Value::List(hosts), ..] => {
                (false, alternative_names(addresses, hosts)?, args.int(3))
            }
            _ => (true, Vec::new(), args.int(1)),
        };
        let key = args.values.last().and_then(Value::as_string);
        Ok(Self { is_authority, names, days, issuer: args.values.iter().find_map(Value::as_object), key })
    }
}

fn alternative_names(addresses: &[Value], hosts: &[Value]) -> Result<Vec<SanType>> {
    let hosts = hosts.iter().map(|host| {
        let name = host.as_str().and_then(|host| host.try_into().ok());
        name.map(SanType::DnsName).ok_or_else(|| Error::new("a DNS name is not an ASCII string"))
    });
    let addresses = addresses.iter().map(|address| {
        let address = address.as_str().and_then(|address| address.parse().ok());
        address.map(SanType::IpAddress).ok_or_else(|| Error::new("an IP address is not valid"))
    });
    hosts.chain(addresses).collect()
}

fn generate(run: &mut Run, args: Args) -> Result<Value> {
    let order = Order::new(args)?;
    make_up(run, args, |random, now| {
        let lifetime = SignedDuration::from_secs(order.days.saturating_mul(86_400));
        let expires = now.checked_add(lifetime).map_err(out_of_range)?;
        let key = order.key.map_or_else(|| Key::rsa(2048, random), |key| Key::from_pem(key))?;
        let mut params = parameters(&args.utf8(0), &order, &key, random);
        params.not_before = date(now)?;
        params.not_after = date(expires)?;
        let signed = match order.issuer {
            Some(issuer) => params.signed_by(&key, &issuer.issuer()?),
            None => params.self_signed(&key),
        };
        Ok(Made::Certificate {
            cert: to_pem("CERTIFICATE", signed.map_err(invalid)?.der()),
            key: key.to_pem()?,
            expires,
        })
    })
}

fn out_of_range<E>(_: E) -> Error {
    Error::new("the number of days is out of range")
}

fn date(instant: Timestamp) -> Result<time::OffsetDateTime> {
    let seconds = u64::try_from(instant.as_second()).map_err(out_of_range)?;
    time::OffsetDateTime::from_unix_timestamp(seconds as i64).map_err(out_of_range)
}

fn parameters(common_name: &str, order: &Order, key: &Key, random: &mut StdRng) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.serial_number = Some(random.random::<[u8; 16]>().to_vec().into());
    params.distinguished_name = DistinguishedName::new();
    if !common_name.is_empty() {
        params.distinguished_name.push(DnType::CommonName, common_name);
    }
    params.subject_alt_names.clone_from(&order.names);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
    params.key_usages.extend(order.is_authority.then_some(KeyUsagePurpose::KeyCertSign));
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    params.is_ca = if order.is_authority { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::ExplicitNoCa };
    params.key_identifier_method = KeyIdMethod::PreSpecified(Sha256::digest(key.der_bytes())[..20].to_vec());
    params.use_authority_key_identifier_extension = order.issuer.is_some();
    params
}
