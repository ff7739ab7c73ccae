//! Charts that helm packages, in Gitea's repository and in its registry.

use kusync::source::{Digest, ErrorKind, Reference};

use super::{Publisher, artifact, chart, chart_request};
use crate::fixtures::{Client, TIMEOUT, assert_fails, read};

const VERSIONS: [&str; 3] = ["1.9.0", "1.10.0+build.1", "2.0.0-rc.1"];
/// What is asked for, and which of the versions that means.
const WANTED: [(&str, usize); 7] =
    [("", 1), ("1.x", 1), ("~1.9", 0), ("1.9.0", 0), ("1.10.0", 1), ("1.10.0+build.1", 1), (">=1.0.0-0", 2)];

#[test]
fn a_private_repository_gives_the_version_that_helm_would_choose() {
    let (client, publisher) = (Client::controller(), Publisher::private("repository-charts"));
    let archives = VERSIONS.map(|version| publisher.package(version));
    archives.iter().for_each(|archive| publisher.user.upload_chart(archive));
    let url = publisher.user.chart_repository();
    for (wanted, index) in WANTED {
        let found = chart(&client, &url, wanted, &publisher.login()).unwrap();
        assert_eq!(found.revision(), format!("{}@{}", VERSIONS[index], Digest::of(&archives[index])), "{wanted}");
        assert!(found.archive().unwrap() == archives[index]);
    }
    assert_fails(chart(&client, &url, "3.x", &publisher.login()), ErrorKind::NotFound, "the highest is 2.0.0-rc.1");
    assert_fails(chart(&client, &url, "1.9.0", &[]), ErrorKind::Authentication, "authentication is required");

    let request = chart_request(&client, &url, "1.x", &[(".dockerconfigjson", &publisher.docker_config())]);
    let before = client.fetch(&request, TIMEOUT).unwrap();
    assert_eq!(client.fetch(&request, TIMEOUT).unwrap(), before);
    publisher.user.upload_chart(&publisher.package("1.11.0"));
    assert_eq!(client.fetch(&request, TIMEOUT).unwrap().chart().unwrap().version(), "1.11.0");
    assert_eq!(client.fetch(&request.at(&before.commit()), TIMEOUT).unwrap(), before);
    assert_eq!(Client::controller().fetch(&request.at(before.revision()), TIMEOUT).unwrap(), before);
}

#[test]
fn a_private_registry_gives_the_version_that_helm_would_choose() {
    let (client, publisher) = (Client::controller(), Publisher::private("registry-charts"));
    let pushed = VERSIONS.map(|version| publisher.helm_push(version));
    let url = publisher.registry();
    for (wanted, index) in WANTED {
        let found = chart(&client, &url, wanted, &publisher.login()).unwrap();
        assert_eq!(found.revision(), format!("{}@{}", VERSIONS[index], pushed[index].1), "{wanted}");
        assert!(found.archive().unwrap() == pushed[index].0);
    }
    assert_eq!(chart(&Client::controller(), &url, &pushed[1].1, &publisher.login()).unwrap().version(), VERSIONS[1]);
    assert_fails(chart(&client, &url, "1.9.1", &publisher.login()), ErrorKind::NotFound, "no version matches");
    assert_fails(chart(&client, &url, "1.9.0", &[]), ErrorKind::Authentication, "authentication is required");

    let as_source = artifact(&client, &publisher.url(), Reference::Semver("~1.9".into()), &publisher.login()).unwrap();
    assert!(read(&as_source, "/Chart.yaml").contains("version: 1.9.0"));
    publisher.write("files/a", "one").flux_push("3.0.0");
    assert_fails(chart(&client, &url, "3.0.0", &publisher.login()), ErrorKind::Invalid, "not a chart");
}
