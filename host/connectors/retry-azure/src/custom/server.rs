//! The HTTP side of the custom handler protocol.

use super::bindings::Bindings;
use super::{Function, Invocation};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use retry_host::{BoxError, loggable};
use std::io::Write;
use std::sync::Arc;

/// A blob arrives whole, in the request.
const LARGEST_REQUEST: usize = 256 << 20;

pub(super) struct Served {
    pub name: String,
    pub function: Function,
    pub bindings: Bindings,
}

pub(super) fn routes(functions: Vec<Served>) -> Router {
    Router::new()
        // The host asks for this until the program is up.
        .route("/", get(async || ()))
        .route("/{function}", post(invoke))
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
        .with_state(Arc::new(functions))
}

async fn invoke(
    State(functions): State<Arc<Vec<Served>>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, axum::extract::rejection::BytesRejection>,
) -> Response {
    let id = headers
        .get("x-azure-functions-invocationid")
        .and_then(|id| id.to_str().ok())
        .unwrap_or_default();
    // The host reads neither the body nor the logs of a failure, but it does log standard error.
    let tell = |line: &str| _ = writeln!(std::io::stderr(), "{name:?}, invocation {id:?}: {line}");
    let fail = |status: StatusCode, error: BoxError| {
        let cause = loggable(&*error);
        tell(&format!("failed: {cause}"));
        (status, cause).into_response()
    };

    let Some(Served { function, bindings, .. }) =
        functions.iter().find(|known| known.name.eq_ignore_ascii_case(&name))
    else {
        let cause =
            "there is no such function; give `CustomHandler::function` the name of its folder";
        return fail(StatusCode::NOT_FOUND, cause.into());
    };
    let invocation = match body.map(|body| Invocation::from_request(id, &body)) {
        Ok(Ok(invocation)) => invocation,
        Ok(Err(error)) => return fail(StatusCode::BAD_REQUEST, error.into()),
        Err(refusal) => {
            let cause = format!("{refusal}; a request may have up to 256 MiB");
            return fail(refusal.status(), cause.into());
        }
    };
    // In a task of its own, a panic fails only this invocation.
    let (function, argument) = (Arc::clone(function), invocation.clone());
    let result = tokio::spawn(async move { function(argument).await }).await;
    let answer = std::mem::take(&mut *invocation.answer());
    let json = result.map_err(BoxError::from).flatten();
    let json = json.and_then(|value| Ok(bindings.answer(answer.outputs, &answer.logs, value)?));
    match json {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => {
            answer.logs.into_iter().for_each(|line| tell(&loggable(&*BoxError::from(line))));
            fail(StatusCode::INTERNAL_SERVER_ERROR, error)
        }
    }
}
