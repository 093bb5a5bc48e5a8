//! Where each cloud's requests go, and as whom.
//!
//! Every request of these tests goes to a proxy on the loopback address, which answers it and passes nothing on.

use std::sync::{Arc, Mutex};

use crate::{
    project::Project,
    services::web::{Host, Reply},
};

const PIPELINE: &str = "version: 1\nstages: {one: {kind: sql, query: select 1 as x}}";

/// A token in the words of all three clouds.
const TOKEN: &str = r#"{"AccessKeyId": "role-key", "SecretAccessKey": "s", "Token": "role-token", "Expiration": "2999-01-01T00:00:00Z",
    "access_token": "role-token", "expires_in": 3600, "expires_on": "32472144000"}"#;

/// Each cloud's remote, and the variables that put its buckets at `store.test` and its metadata at `role.test`.
const CLOUDS: [(&str, [(&str, &str); 3]); 3] = [
    (
        "s3://lab",
        [
            ("AWS_ENDPOINT_URL", "http://store.test"),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://role.test"),
            ("AWS_REGION", "lab-1"),
        ],
    ),
    (
        "gs://lab",
        [
            ("STORAGE_EMULATOR_HOST", "http://store.test"),
            ("GCE_METADATA_HOST", "role.test"),
            ("GCE_METADATA_IP", "role.test"),
        ],
    ),
    (
        "az://lab",
        [
            ("AZURE_STORAGE_ENDPOINT", "http://store.test"),
            ("IDENTITY_ENDPOINT", "http://role.test"),
            ("AZURE_STORAGE_ACCOUNT", "team"),
        ],
    ),
];

fn answer(request: &str) -> Reply {
    match request.lines().next().unwrap() {
        line if line.ends_with("/api/token HTTP/1.1") || line.contains("credentials/ ") => {
            Reply::Body("word".into())
        }
        line if line.contains("//role.test") => Reply::Body(TOKEN.into()),
        _ => Reply::Status(404),
    }
}

/// What a pull says, and the heads of its requests in lower case.
fn pull(
    project: Project,
    remote: &str,
    variables: &[(&str, &str)],
    answer: fn(&str) -> Reply,
) -> (String, String) {
    let seen = Arc::<Mutex<String>>::default();
    let log = Arc::clone(&seen);
    let proxy = Host::by_request(move |request, _| {
        *log.lock().unwrap() += &(request.to_lowercase() + "\n");
        answer(request)
    });
    let project = project.with_variable("all_proxy", proxy.address());
    let project = (variables.iter()).fold(project, |project, (name, value)| {
        project.with_variable(name, value)
    });
    let outcome = project.effortlab(&["cache", "pull", "--remote", remote]);
    (
        outcome.stderr + &outcome.stdout,
        seen.lock().unwrap().clone(),
    )
}

fn requests(remote: &str, variables: &[(&str, &str)]) -> String {
    pull(Project::new(PIPELINE), remote, variables, answer).1
}

#[test]
fn a_machine_s_role_is_asked_for_only_once_it_is_turned_on() {
    for (remote, places) in CLOUDS {
        let anonymous = requests(remote, &places);
        assert!(
            anonymous.contains("get http://store.test/lab/"),
            "{anonymous}"
        );
        let mut hosts = anonymous.lines().filter(|line| line.starts_with("host:"));
        assert!(
            hosts.all(|line| line == "host: store.test") && !anonymous.contains("authorization")
        );

        let on = [&places[..], &[("EFFORTLAB_INSTANCE_ROLE", "true")]].concat();
        let with_role = requests(remote, &on);
        assert!(with_role.contains("role-token"), "{with_role}");
        // A machine that has no role is no bucket that lacks the results.
        let (said, seen) = pull(Project::new(PIPELINE), remote, &on, |_| Reply::Status(404));
        assert!(
            said.contains("error") && !seen.contains("store.test"),
            "{said}"
        );
    }
}

#[test]
fn given_credentials_are_sent_and_come_before_the_role() {
    let [s3, google, azure] = CLOUDS;
    for ((remote, places), given, sent) in [
        (
            s3,
            &[
                ("AWS_ACCESS_KEY_ID", "own"),
                ("AWS_SECRET_ACCESS_KEY", "s\n"),
            ][..],
            "credential=own/",
        ),
        (
            google,
            &[("GOOGLE_OAUTH_ACCESS_TOKEN", "own")],
            "authorization: bearer own",
        ),
        (
            azure,
            &[("AZURE_STORAGE_KEY", "b3du")],
            "authorization: sharedkey team:",
        ),
        (
            azure,
            &[("AZURE_STORAGE_SAS_TOKEN", "?sv=1&sig=own")],
            "sig=own",
        ),
        (
            azure,
            &[
                ("AZURE_STORAGE_KEY", "b3du"),
                (
                    "AZURE_STORAGE_CONNECTION_STRING",
                    "BlobEndpoint=http://store.test/;SharedAccessSignature=sv=1&sig=own",
                ),
            ],
            "sig=own",
        ),
    ] {
        let variables = [&places, given, &[("EFFORTLAB_INSTANCE_ROLE", "true")]].concat();
        let seen = requests(remote, &variables);
        assert!(seen.contains(sent) && !seen.contains("role.test"), "{seen}");
        let (said, _) = pull(Project::new(PIPELINE), remote, &variables, |_| {
            Reply::Status(401)
        });
        assert!(
            said.contains("were not accepted") && !said.contains("own"),
            "{said}"
        );
    }
}

#[test]
fn a_misplaced_or_misspelt_connection_string_is_refused_and_not_repeated() {
    let text = "AccountName=team;AcountKey=b3du;BlobEndpoint=http://store.test";
    for (remote, variable) in [
        ("az://lab", "AZURE_STORAGE_CONNECTION_STRING"),
        ("az://lab", "AZURE_STORAGE_ENDPOINT"),
        (text, "UNUSED"),
    ] {
        let (said, seen) = pull(Project::new(PIPELINE), remote, &[(variable, text)], answer);
        assert!(
            said.contains("error") && !said.contains("b3du") && seen.is_empty(),
            "{said}"
        );
    }
}

#[test]
fn each_address_leads_to_its_cloud_s_own_host() {
    let china = "AccountName=team;AccountKey=b3du;EndpointSuffix=core.chinacloudapi.cn";
    for (remote, variable, host) in [
        (
            "s3://lab",
            ("AWS_REGION", "eu-west-2"),
            "lab.s3.eu-west-2.amazonaws.com",
        ),
        ("s3://a.b", ("AWS_REGION", ""), "s3.us-east-1.amazonaws.com"),
        (
            "s3://lab",
            ("AWS_REGION", "cn-north-1"),
            "s3.cn-north-1.amazonaws.com.cn",
        ),
        ("gs://lab", ("AWS_REGION", ""), "storage.googleapis.com"),
        (
            "az://lab",
            ("AZURE_STORAGE_ACCOUNT", "team"),
            "team.blob.core.windows.net",
        ),
        (
            "az://lab",
            ("AZURE_STORAGE_CONNECTION_STRING", china),
            "team.blob.core.chinacloudapi.cn",
        ),
    ] {
        let seen = requests(remote, &[variable]);
        let mut tunnels = seen
            .lines()
            .filter(|line| line.contains(" http/1.1"))
            .peekable();
        assert!(tunnels.peek().is_some());
        assert!(
            tunnels.all(|line| line == format!("connect {host}:443 http/1.1")),
            "{seen}"
        );
    }
}

const CONFIG: &str = "
[default]
endpoint_url = http://default.test
[profile  lab]
aws_access_key_id = key
aws_secret_access_key = secret
services = ours
# endpoint_url = http://commented.test
endpoint_url = http://general.test
s3 =
  multipart_chunksize = 16MB
region = lab-1
[services ours]
dynamodb =
  endpoint_url = http://other.test
s3 =
  endpoint_url = http://s3.lab.test
[profile broken]
services = lost
";

#[test]
fn the_profile_its_services_and_the_variables_have_the_precedence_of_the_aws_tools() {
    let pull = |variables: &[_]| {
        let project = Project::new(PIPELINE).with("lab.config", CONFIG);
        let project = project.with_variable("AWS_CONFIG_FILE", "~/lab.config");
        pull(project, "s3://lab", variables, answer)
    };
    let lab = ("AWS_DEFAULT_PROFILE", "lab");
    for (variables, expected) in [
        (&[][..], "get http://default.test/lab/"),
        (&[lab], "get http://s3.lab.test/lab/"),
        (&[lab], "/lab-1/s3/"),
        (
            &[lab, ("AWS_ENDPOINT_URL", "http://x.test")],
            "get http://x.test/lab/",
        ),
        (
            &[lab, ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")],
            "connect lab.s3.lab-1.amazonaws.com",
        ),
    ] {
        let (said, seen) = pull(variables);
        assert!(seen.contains(expected), "{said}{seen}");
    }
    for (profile, cause) in [("lba", "no AWS profile"), ("broken", "[services lost]")] {
        let (said, seen) = pull(&[("AWS_PROFILE", profile)]);
        assert!(said.contains(cause) && seen.is_empty(), "{said}");
    }
}

#[test]
fn no_proxy_lists_domains_addresses_and_networks() {
    let (closed, of) = (crate::services::free_port(), |name| {
        [(name, "a.test localhost, 127.0.0.0/8")]
    });
    for host in ["localhost", "127.0.0.1"] {
        let remote = format!("http://{host}:{closed}");
        let run = |variables: &[(&str, &str)]| {
            let proxy = Host::new(|_, _| Reply::Status(404));
            let project = Project::new(PIPELINE).with_variable("http_proxy", proxy.address());
            let project = project.with_variable(variables[0].0, variables[0].1);
            project.run(&["--remote", &remote]);
            proxy.requests().len()
        };
        assert_eq!(
            [
                run(&of("no_proxy")),
                run(&of("NO_PROXY")),
                run(&[("no_proxy", "*")])
            ],
            [0; 3]
        );
        assert!(run(&[("no_proxy", "ocalhost, 10.0.0.0/8")]) > 0);
    }
    let socks = Project::new(PIPELINE).with_variable(
        "all_proxy",
        format!("socks5://me:secret@127.0.0.1:{closed}"),
    );
    let outcome = socks.run(&["--remote", &format!("http://127.0.0.1:{closed}")]);
    assert!(!outcome.says("name an HTTP proxy").stderr.contains("secret"));
}
