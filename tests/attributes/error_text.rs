//! What an event says of an error.

use anyhow::Context;
use retry_runtime::{ClassifyExt, HttpError, Retries, RetryPolicy, fixed_delay_retry};
use std::error::Error;
use std::io;
use testkit::events::Events;

macro_rules! logged {
    ($kind:ty, $error:expr) => {{
        #[fixed_delay_retry(0, "0")]
        fn call(error: &mut Option<$kind>) -> Result<(), $kind> {
            Err(error.take().unwrap())
        }
        let events = Events::collect(true);
        assert!(call(&mut Some($error)).is_err());
        events.json()[0]["error"].as_str().unwrap().to_owned()
    }};
}

#[derive(Debug, thiserror::Error)]
enum Outer {
    #[error("cannot save")]
    Silent(#[source] io::Error),
    #[error("cannot save ({0})")]
    Quoting(#[source] io::Error),
}

fn full() -> io::Error {
    io::Error::other("disk full")
}

#[test]
fn each_cause_is_logged_once() {
    let deep = || Err::<(), _>(Outer::Silent(full())).context("order 7").unwrap_err();
    assert_eq!(logged!(Outer, Outer::Silent(full())), "cannot save: disk full");
    assert_eq!(logged!(Outer, Outer::Quoting(full())), "cannot save (disk full)");
    assert_eq!(logged!(Outer, Outer::Silent(io::Error::other("can"))), "cannot save: can");
    assert_eq!(logged!(anyhow::Error, deep()), "order 7: cannot save: disk full");
    assert_eq!(logged!(Box<dyn Error>, deep().into()), "order 7: cannot save: disk full");
    assert_eq!(logged!(eyre::Report, eyre::Report::new(full()).wrap_err("a")), "a: disk full");
    let marked = Err::<(), _>(Outer::Silent(full())).throttled().context("order 7").unwrap_err();
    assert_eq!(logged!(anyhow::Error, marked), "order 7: cannot save: disk full");

    let events = Events::collect(true);
    drop(Retries::new(RetryPolicy::lambda()).failed_with(&*deep()));
    assert_eq!(events.json()[0]["error"], "order 7: cannot save: disk full");
}

#[test]
fn a_very_long_chain_is_cut() {
    let error = (0..1000).fold(anyhow::anyhow!("root"), anyhow::Error::context);
    let text = logged!(anyhow::Error, error);
    assert!(text.starts_with("999: 998: ") && text.ends_with(": 935: ..."), "{text}");
}

#[test]
fn a_url_is_cut_to_its_scheme_host_and_port() {
    for (text, expected) in [
        ("for url (http://host/v1?api_key=SECRET)", "for url (http://host)"),
        ("https://host:8443?key=SECRET#SECRET failed", "https://host:8443 failed"),
        ("https://hooks.example/T0/SECRET: refused", "https://hooks.example: refused"),
        ("(http://host/a(1)?key=(SECRET)x)", "(http://host)"),
        ("postgres://app:SECRET@db:5432/orders", "postgres://db:5432"),
        ("postgres://app:SE/CR?ET@db/orders", "postgres://db"),
        ("postgres://app:1234/SECRET@db/orders", "postgres://app"),
        ("postgres://app:SE@CR/ET@db/orders", "postgres://"),
        ("redis://:SE@CRET@[::1]:6379/0", "redis://[::1]:6379"),
        ("https://SECRET@host", "https://host"),
        ("amqp://app:SECRET", "amqp://app"),
        ("http://host:80/users/a@SECRET", "http://host"),
        ("sqlserver://db:1433;password=SECRET", "sqlserver://db:1433"),
        ("Endpoint=sb://bus.example/;SharedAccessKey=SECRET", "Endpoint=sb://bus.example"),
        (r#"["http://a/SECRET","http://b/SECRET"]"#, r#"["http://a","http://b"]"#),
        (r#"{"url":"https:\/\/a\/x?k=SECRET"}"#, r#"{"url":"https:\/\/a"}"#),
        (r"https:\\/\\/app:SECRET@a:80\\/SECRET", r"https:\\/\\/a:80"),
        ("http://a/?next=http://b/SECRET", "http://a"),
        ("https://bücher.example/SECRET.", "https://bücher.example."),
        ("file:///etc/app.db?cipher=SECRET", "file:///etc/app.db"),
        ("sqlite://app:SECRET@db/shop", "sqlite://db"),
        ("https:///host/SECRET", "https://"),
        ("no URL: a/b?c=d, and :// alone", "no URL: a/b?c=d, and :// alone"),
    ] {
        assert_eq!(logged!(&'static str, text), expected);
    }
}

#[test]
fn the_value_of_a_secrets_name_is_cut_out() {
    for (text, expected) in [
        ("GET /v1/x?api_key=SECRET failed", "GET /v1/x?api_key=*** failed"),
        (
            "(/x?page=2&key=SECRET&sig=SE%2FCRET&code=SECRET)",
            "(/x?page=2&key=***&sig=***&code=***)",
        ),
        ("/x?X-Amz-Signature=SECRET: refused", "/x?X-Amz-Signature=***: refused"),
        ("Server=db;Password=SECRET;", "Server=db;Password=***;"),
        ("Server=db; Pwd=SE CR;ET;User Id=app", "Server=db; Pwd=***;User Id=app"),
        ("Password=SE CRET;Server=db", "Password=***;Server=db"),
        ("Server=db;Password=SE CRET: refused", "Server=db;Password=***: refused"),
        ("Driver={x};PWD={SE;a=}}CRET};UID=app", "Driver={x};PWD={***};UID=app"),
        ("AccountName=a;AccountKey=SE/CRET==;X=1", "AccountName=a;AccountKey=***;X=1"),
        (r#"no database "db&password=SE&CRET" here"#, r#"no database "db&password=***" here"#),
        ("host=db sslpassword=SECRET user=app", "host=db sslpassword=*** user=app"),
        (r"password = 'SE \' CRET' user=app", "password = '***' user=app"),
        ("password='SE'' CRET", "password='***"),
        ("sqlserver://db;password='SE CRET' is down", "sqlserver://db' is down"),
        ("DB_PASS=SECRET --client-secret=SECRET", "DB_PASS=*** --client-secret=***"),
        (r#"{"user":"a","accessToken":"SE\"CRET"}"#, r#"{"user":"a","accessToken":"***"}"#),
        (r#"{\"token\": \"SE\\\" CRET\"}"#, r#"{\"token\": \"***\"}"#),
        (r#"Login { password: Some("SE CRET") }"#, r#"Login { password: Some("***") }"#),
        ("x-api-key: SECRET\nhost: a", r"x-api-key: ***\nhost: a"),
        ("Authorization: Basic U0VDUkVU= sent", "Authorization: Basic *** sent"),
        ("pwd=SECRET,token='SE CRET' sent", "pwd=***' sent"),
        ("authorization=Bearer secret", "authorization=Bearer ***"),
        ("sent Bearer SE.CR.ET, refused", "sent Bearer ***, refused"),
        ("Cookie: a=SECRET; b=SECRET\nhost: a", r"Cookie: ***\nhost: a"),
        ("Authorization: Token secret\nhost: a", r"Authorization: ***\nhost: a"),
        ("authorization: token secret", "authorization: ***"),
        ("proxy-authorization: Negotiate U0VDUkVU: refused", "proxy-authorization: ***: refused"),
        ("Authorization:SharedKey app:SECRET", "Authorization:***"),
        (r#"Authorization: Digest realm="a: b", response="SECRET""#, "Authorization: ***"),
        ("authorization=AWS4-HMAC-SHA256 Credential=a, Signature=SECRET", "authorization=***"),
        ("password=Se(Cr)et, pwd=Secret2 {a}", "password=***, pwd=*** {a}"),
        ("x-api-key:/SECRET=", "x-api-key:***"),
        (
            r#"Url { query: Some("key=SECRET&alt=sse") }"#,
            r#"Url { query: Some("key=***&alt=sse") }"#,
        ),
        (
            r#"[("x-api-key", "SE CRET"), ("host", "a")]"#,
            r#"[("x-api-key", "***"), ("host", "a")]"#,
        ),
        (
            r#"Header { name: "x-api-key", value: "SECRET" }"#,
            r#"Header { name: "x-api-key", value: "***" }"#,
        ),
        (r#"Auth(ApiKey("SECRET"), Bearer("SECRET"))"#, r#"Auth(ApiKey("***"), Bearer("***"))"#),
        ("mysql --password S3CRET shop", "mysql --password *** shop"),
        (r#""curl" "--token" "SECRET" failed"#, r#""curl" "--token" "***" failed"#),
        ("Invalid API Key provided: sk_SECRET", "Invalid API Key provided: ***"),
        ("<SessionToken>SE CRET</SessionToken>", "<SessionToken>***</SessionToken>"),
        (r#"api_keys: ["SECRET"] SECRET_KEY_BASE=SECRET"#, "api_keys: [***] SECRET_KEY_BASE=***"),
        ("x-api-key:SECRET sent", "x-api-key:*** sent"),
        ("{user:app password:secret}", "{user:app password:***}"),
        ("access_token: secret", "access_token: ***"),
        ("access_token: s3cret refused", "access_token: *** refused"),
        ("invalid API key: SECRET, Access Key=SECRET", "invalid API key: ***, Access Key=***"),
        ("user[name]=a&user[password]=SECRET&b=1", "user[name]=a&user[password]=***&b=1"),
        ("user%5Bpassword%5D=SECRET", "user%5Bpassword%5D=***"),
        (r#"config["token"] = SECRET"#, r#"config["token"] = ***"#),
        ("dsn=root:SE@CR:ET@tcp(db:3306)/shop is down", "dsn=root:***@tcp(db:3306)/shop is down"),
        (r#"{"dsn":"app:SECRET@db","to":"a@b"}"#, r#"{"dsn":"app:***@db","to":"a@b"}"#),
        ("app:SECRET@db, not http://a/b", "app:***@db, not http://a"),
        ("password: Some(\n  \"SE CRET\",\n),", r#"password: Some(\n  "***",\n),"#),
        (r#""pwd: Some(\n  \"SE CRET\",\n)""#, r#""pwd: Some(\n  \"***\",\n)""#),
        ("pwd: Some(\n  Pin(\n    1234,\n  ),\n)", r"pwd: Some(\n  Pin(\n    ***,\n  ),\n)"),
        (r#"token: Some(Jwt { text: "SECRET" })"#, "token: Some(Jwt {***})"),
    ] {
        assert_eq!(logged!(&'static str, text), expected);
        assert_eq!(logged!(&'static str, expected), expected);
    }
}

#[test]
fn words_about_secrets_stay() {
    for text in [
        "reading the password: permission denied",
        "getting a token: HTTP 401",
        "loading the secret: Connection refused (os error 111)",
        "no cookie: expired",
        "the Bearer token is missing",
        "key=orders/7 code=404 bypass=true max_tokens=5 password=",
        "assertion failed: token == 7, in Token::parse",
        "access_token: connection refused",
        "reading db-password: No such file or directory (os error 2)",
        "getting authorization: permission denied",
        "checking the API key: timed out",
        "no such key: orders/7",
        "failed to get token: couldn't connect",
        "failed to get token: Os { code: 111, kind: ConnectionRefused }",
        r#"Bearer error="invalid_token", realm="shop""#,
        "--password is required, as in --token <TOKEN> --verbose",
        "Login { password: None }",
        "connecting to auth:8080, user-auth:443/x and secret://a",
        "pulling nginx:1.27@sha256:0a1b for git@host:shop",
        "file:///etc/app.toml",
        "cannot open sqlite://data/shop.db or unix:///run/shop.sock.",
    ] {
        assert_eq!(logged!(&'static str, text), text);
    }
}

#[test]
fn a_cause_is_not_the_value_of_the_last_word_above_it() {
    let error =
        anyhow::anyhow!("invalid_grant for token=SECRET").context("cannot refresh the token");
    assert_eq!(
        logged!(anyhow::Error, error),
        "cannot refresh the token: invalid_grant for token=***"
    );
}

#[test]
fn an_error_without_display_is_logged_as_its_type_and_variant() {
    #[derive(Debug)]
    struct Login {
        _password: &'static str,
    }
    #[derive(Debug)]
    enum Refusal {
        Locked,
        Denied { _password: &'static str },
    }
    let here = |name| {
        format!(
            "{}::an_error_without_display_is_logged_as_its_type_and_variant::{name}",
            module_path!()
        )
    };
    assert_eq!(logged!(Login, Login { _password: "SECRET" }), here("Login"));
    assert_eq!(logged!(Refusal, Refusal::Locked), here("Refusal::Locked"));
    assert_eq!(logged!(Refusal, Refusal::Denied { _password: "SECRET" }), here("Refusal::Denied"));
    assert_eq!(logged!((u16, &'static str), (401, "SECRET")), "(u16, &str)");
    let response = http::Response::builder().header("set-cookie", "SECRET").body(()).unwrap();
    assert_eq!(logged!(http::Response<()>, response), "http::response::Response<()>");
}

#[tokio::test]
async fn a_refused_request_logs_its_cause_and_no_secret() {
    #[fixed_delay_retry(0, "0")]
    async fn fetch(url: &str) -> Result<(), HttpError> {
        testkit::loopback::client()?.get(url).send().await?;
        Ok(())
    }
    // Bound, so that no other test gets the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());

    let events = Events::collect(true);
    let error = fetch(&format!("{origin}/v1?api_key=SECRET")).await.unwrap_err();
    let event = events.json().into_iter().find(|event| event["target"] == "retry_runtime").unwrap();
    let text = event["error"].as_str().unwrap();
    assert!(text.starts_with(&format!("error sending request for url ({origin}): ")), "{text}");
    assert!(text.contains("refused") && !text.contains("SECRET"), "{text}");
    assert!(error.to_string().contains("api_key=SECRET"));
}

#[test]
fn no_text_can_forge_a_log_line_under_any_subscriber() {
    const FORGED: &str = "x\r\nINFO forged\u{1b}[0m\u{85}\u{2028}\u{202e}";
    const ESCAPED: &str = r"x\r\nINFO forged\u{1b}[0m\u{85}\u{2028}\u{202e}";
    #[fixed_delay_retry(0, "0", name = FORGED)]
    fn call() -> Result<(), &'static str> {
        Err(FORGED)
    }
    let events = Events::collect(true);
    call().unwrap_err();
    assert_eq!([&events.json()[0]["error"], &events.json()[0]["function"]], [ESCAPED; 2]);

    let events = Events::collect(false);
    call().unwrap_err();
    assert!(!events.text().trim_end().contains(char::is_control), "{}", events.text());
}
