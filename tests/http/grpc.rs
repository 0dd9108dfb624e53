//! `classify::tonic` and `resuming`, between a real tonic server and client.

use bytes::{Buf, BufMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::uri::PathAndQuery;
use retry_runtime::ErrorClass::{Permanent, RetryAfter, Throttled, Transient};
use retry_runtime::{
    CircuitBreaker, ErrorClass, Retries, RetryPolicy, classify, fixed_delay_retry,
    register_classify, resuming,
};
use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use testkit::proxy::Proxy;
use testkit::time::secs;
use tokio::sync::Notify;
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;

register_classify!(Status => classify::tonic);

/// Each message is one number, so that no protobuf compiler is needed.
struct Numbers;

impl Codec for Numbers {
    type Encode = u32;
    type Decode = u32;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Numbers {
    type Item = u32;
    type Error = Status;

    fn encode(&mut self, number: u32, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_u32(number);
        Ok(())
    }
}

impl Decoder for Numbers {
    type Item = u32;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<u32>, Status> {
        Ok(Some(buffer.get_u32()))
    }
}

/// What the server does with one call.
enum Then {
    Refuse(Status),
    /// Never answers.
    Hang,
    /// Sends this many of the numbers after the request's, and ends.
    Count(usize),
    CountAndHang(usize),
    CountAndFail(usize, Status),
}

struct Rig {
    proxy: Proxy,
    client: Grpc<Channel>,
    requests: Arc<Mutex<Vec<u32>>>,
    called: Arc<Notify>,
}

impl Rig {
    async fn start(script: impl IntoIterator<Item = Then>) -> Self {
        let script = Arc::new(Mutex::new(Vec::from_iter(script).into_iter()));
        let (requests, called) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Notify::new()));
        let (seen, notify) = (requests.clone(), called.clone());
        let method = service_fn(move |request: Request<u32>| {
            let after = request.into_inner();
            seen.lock().unwrap().push(after);
            notify.notify_one();
            let then = script.lock().unwrap().next().expect("one call too many");
            async move {
                let (count, end) = match then {
                    Then::Refuse(status) => return Err(status),
                    Then::Hang => pending().await,
                    Then::Count(count) => (count, stream::empty().boxed()),
                    Then::CountAndHang(count) => (count, stream::pending().boxed()),
                    Then::CountAndFail(count, status) => {
                        (count, stream::iter([Err(status)]).boxed())
                    }
                };
                Ok(Response::new(stream::iter((after + 1..).take(count).map(Ok)).chain(end)))
            }
        });
        let service = service_fn(move |request| {
            let method = method.clone();
            async move {
                let mut server = tonic::server::Grpc::new(Numbers);
                Ok::<_, Infallible>(server.server_streaming(method, request).await)
            }
        });
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let proxy = Proxy::to(&incoming.local_addr().unwrap().to_string()).await.unwrap();
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        let endpoint = Endpoint::from_shared(format!("http://{}", proxy.address)).unwrap();
        Self { proxy, client: Grpc::new(endpoint.connect_lazy()), requests, called }
    }
}

const PATH: PathAndQuery = PathAndQuery::from_static("/test.Numbers/After");

async fn next(mut client: Grpc<Channel>, after: u32) -> Result<u32, Status> {
    client.ready().await.unwrap();
    client.unary(Request::new(after), PATH, Numbers).await.map(Response::into_inner)
}

async fn all(mut client: Grpc<Channel>, after: u32) -> Result<Streaming<u32>, Status> {
    client.ready().await.unwrap();
    client.server_streaming(Request::new(after), PATH, Numbers).await.map(Response::into_inner)
}

fn pushed_back(code: Code, millis: &str) -> Status {
    let mut status = Status::new(code, "later");
    status.metadata_mut().insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    status
}

#[tokio::test]
async fn a_servers_status_goes_by_its_code_its_pushback_and_its_message() {
    let too_large = "grpc: received message larger than max (4194305 vs. 4194304)";
    let cases = [
        (Status::unavailable(""), Transient),
        (Status::aborted(""), Transient),
        (Status::resource_exhausted("quota"), Throttled),
        (Status::resource_exhausted(too_large), Permanent),
        (Status::unknown("a bug"), Permanent),
        (Status::internal("a bug"), Permanent),
        (Status::cancelled(""), Permanent),
        (Status::deadline_exceeded(""), Permanent),
        (pushed_back(Code::Unavailable, "1500"), RetryAfter(Duration::from_millis(1500))),
        (pushed_back(Code::ResourceExhausted, "0"), RetryAfter(secs(0))),
        (pushed_back(Code::Unavailable, "-1"), Permanent),
        (pushed_back(Code::Unavailable, "soon"), Permanent),
        (pushed_back(Code::NotFound, "1500"), Permanent),
    ];
    let rig = Rig::start(cases.iter().map(|(status, _)| Then::Refuse(status.clone()))).await;
    for (sent, class) in cases {
        let status = next(rig.client.clone(), 0).await.unwrap_err();
        assert_eq!((status.code(), classify::tonic(&status)), (sent.code(), class), "{status}");
    }
}

#[tokio::test]
async fn a_message_over_the_clients_own_limits_is_permanent() {
    let rig = Rig::start([Then::Count(1)]).await;
    let client = || rig.client.clone();
    for client in [client().max_decoding_message_size(1), client().max_encoding_message_size(1)] {
        let status = next(client, 0).await.unwrap_err();
        assert_eq!(classify::tonic(&status), Permanent, "{status}");
    }
}

#[tokio::test]
async fn a_lost_connection_is_transient_at_every_point_of_a_call() {
    let class = |status: Status| -> ErrorClass {
        println!("{status:?}");
        classify::tonic(&status)
    };
    let rig = Rig::start([Then::Hang]).await;
    let (answer, ()) = tokio::join!(next(rig.client.clone(), 0), async {
        rig.called.notified().await;
        rig.proxy.go_down();
    });
    assert_eq!(class(answer.unwrap_err()), Transient);
    for _ in 0..3 {
        assert_eq!(class(next(rig.client.clone(), 0).await.unwrap_err()), Transient);
    }

    let rig = Rig::start([Then::CountAndHang(1)]).await;
    let mut numbers = all(rig.client.clone(), 0).await.unwrap();
    assert_eq!(numbers.message().await.unwrap(), Some(1));
    rig.proxy.go_down();
    assert_eq!(class(numbers.message().await.unwrap_err()), Transient);
}

#[tokio::test]
async fn a_response_that_ends_before_its_status_is_transient() {
    use crate::server::{Reply, Server};

    let setup = crate::setup::setups().find(|setup| setup.http2 && setup.tls.is_none()).unwrap();
    let (message, half) = (&b"\0\0\0\0\x04\0\0\0\x01"[..], &b"\0\0\0\0\x04\0"[..]);
    let reply = |body| Reply::new(200).header("content-type", "application/grpc").body(body);
    let server =
        Server::start(setup, [reply(message), reply(half), reply(message).unfinished()]).await;
    let client = Grpc::new(Endpoint::from_shared(server.url.clone()).unwrap().connect_lazy());
    server.cut_off();
    for _ in 0..3 {
        let status = next(client.clone(), 0).await.unwrap_err();
        assert_eq!(classify::tonic(&status), Transient, "{status:?}");
    }
}

#[tokio::test]
async fn a_proxys_page_has_the_class_of_its_status_without_a_body() {
    use crate::server::{Reply, Server};

    let setup = crate::setup::setups().find(|setup| setup.http2 && setup.tls.is_none()).unwrap();
    for (status, class) in [429, 502, 503, 504]
        .map(|status| (status, Transient))
        .into_iter()
        .chain([400, 403, 404, 500, 200].map(|status| (status, Permanent)))
    {
        let bodies = ["<html>Try again later</html>", "\n{\"error\": 7}", "no", ""];
        // A response under 200 that is too short for a message was cut off.
        let bodies = &bodies[..if status == 200 { 2 } else { 4 }];
        // tonic does not give the status of such a response, so it counts as cut off.
        let bodies: Vec<_> =
            bodies.iter().filter(|body| **body != "no" || class == Transient).collect();
        let server =
            Server::start(setup, bodies.iter().map(|body| Reply::new(status).body(body))).await;
        let client = Grpc::new(Endpoint::from_shared(server.url.clone()).unwrap().connect_lazy());
        for body in bodies {
            let error = next(client.clone(), 0).await.unwrap_err();
            assert_eq!(classify::tonic(&error), class, "{status} {body:?} {error:?}");
        }
    }
}

#[tokio::test]
async fn a_timeout_and_a_breaker_need_nothing_more() {
    static BREAKER: CircuitBreaker = CircuitBreaker::new();
    #[fixed_delay_retry(1, "0", timeout = "1h", breaker = &BREAKER, classify = classify::tonic)]
    async fn call(rig: &Rig) -> Result<u32, Status> {
        next(rig.client.clone(), 7).await
    }

    let rig = Rig::start([Then::Hang, Then::Count(1)]).await;
    let (answer, ()) = tokio::join!(call(&rig), async {
        rig.called.notified().await;
        tokio::time::pause();
        tokio::time::advance(secs(3601)).await;
        tokio::time::resume();
    });
    assert_eq!(answer.unwrap(), 8);
    BREAKER.hold_open();
    assert_eq!(call(&rig).await.unwrap_err().code(), Code::Unavailable);
}

#[tokio::test]
async fn a_server_streaming_call_resumes_from_its_cursor() {
    let rig = Rig::start([
        Then::CountAndHang(2),
        Then::CountAndFail(2, Status::unavailable("restarting")),
        Then::Refuse(Status::resource_exhausted("quota")),
        Then::CountAndFail(1, Status::not_found("gone")),
    ])
    .await;
    let retries = Retries::new(RetryPolicy::fixed_delay(3, Duration::ZERO));
    let open = |after| {
        // The connection has been lost by the second opening.
        if after == 2 {
            rig.proxy.start_afresh();
        }
        all(rig.client.clone(), after)
    };
    let mut numbers = resuming(retries, 0, open, |after: &mut u32, number: &u32| *after = *number);
    for expected in 1..=5 {
        assert_eq!(numbers.try_next().await.unwrap(), Some(expected));
        if expected == 2 {
            rig.proxy.go_down();
        }
    }
    assert_eq!(numbers.try_next().await.unwrap_err().code(), Code::NotFound);
    assert_eq!(*rig.requests.lock().unwrap(), [0, 2, 4, 4]);
}
