//! One call from the Functions host: what it sent, and what goes back.

use super::output::Output;
use super::value;
use crate::Error;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Values = IndexMap<String, Box<RawValue>>;

/// The second argument of a [`CustomHandler`](crate::CustomHandler)'s function. Clones are the same
/// invocation.
///
/// ```
/// use retry_azure::{Error, Invocation};
///
/// async fn ship(order: u32, invocation: Invocation) -> Result<(), Error> {
///     let message_id: Option<String> = invocation.metadata("MessageId")?;
///     invocation.log(format!("delivery {:?} of {message_id:?}", invocation.delivery_count()));
///     invocation.set_output("shipped", &order)
/// }
/// ```
#[derive(Clone)]
pub struct Invocation(Arc<Shared>);

struct Shared {
    id: String,
    data: Values,
    metadata: Values,
    answer: Mutex<Answer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    data: Values,
    metadata: Option<Values>,
}

#[derive(Default)]
pub(super) struct Answer {
    pub outputs: IndexMap<String, Output>,
    pub logs: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RetryContext {
    retry_count: u32,
    /// -1 is unlimited.
    max_retry_count: i64,
}

impl Invocation {
    /// Reads the body of the host's request. With this a test can call a function directly.
    ///
    /// ```
    /// let body = r#"{"Data": {"order": {"id": 7}}, "Metadata": {"DeliveryCount": "3"}}"#;
    /// let invocation = retry_azure::Invocation::from_request("an id", body.as_bytes())?;
    /// assert_eq!((invocation.delivery_count(), invocation.retry_count()), (Some(3), Some(2)));
    /// # Ok::<(), retry_azure::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The body is not an object with `Data`.
    pub fn from_request(id: &str, body: &[u8]) -> Result<Self, Error> {
        let Request { data, metadata } = serde_json::from_slice(body).map_err(|error| {
            Error::permanent(format_args!(
                "the request is not an invocation: {error}; leave `enableForwardingHttpRequest` off in host.json"
            ))
        })?;
        let (id, mut metadata) = (id.to_owned(), metadata.unwrap_or_default());
        if let Some(is_copied) = data.first().and_then(|(_, trigger)| value::copied_fields(trigger))
        {
            metadata.retain(|name, _| !is_copied(name));
        }
        Ok(Self(Arc::new(Shared { id, data, metadata, answer: Mutex::default() })))
    }

    /// The host's id for this invocation, as in its logs. Do not use it as an idempotency key: a
    /// message that is delivered again gets a new one.
    #[must_use]
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The retries so far: 0 in the first attempt. It is the count of the policy in `function.json`
    /// or, without a policy, one less than the [delivery count](Self::delivery_count). `None` if
    /// the host sent neither.
    #[must_use]
    pub fn retry_count(&self) -> Option<u32> {
        let of_policy = self.retry_context().map(|context| context.retry_count);
        of_policy.or_else(|| Some(self.delivery_count()?.saturating_sub(1)))
    }

    /// The `maxRetryCount` of the policy in `function.json`. `None` if there is no policy, or if it
    /// is unlimited.
    #[must_use]
    pub fn max_retry_count(&self) -> Option<u32> {
        self.retry_context()?.max_retry_count.try_into().ok()
    }

    /// Queue Storage's `DequeueCount` or Service Bus's `DeliveryCount`: 1 in the first delivery.
    /// `None` for other triggers, and for a batch.
    #[must_use]
    pub fn delivery_count(&self) -> Option<u32> {
        ["DequeueCount", "DeliveryCount"].into_iter().find_map(|name| self.metadata(name).ok()?)
    }

    fn retry_context(&self) -> Option<RetryContext> {
        self.metadata("RetryContext").ok()?
    }

    /// A value of the trigger's metadata, such as `MessageId`. Names ignore case.
    ///
    /// The host overwrites a value with the message's own field of that name. This then gives
    /// `None`, so a sender cannot pass a value off as the broker's.
    ///
    /// # Errors
    ///
    /// The value is not a `T`.
    pub fn metadata<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        find(&self.0.metadata, name)
    }

    /// The value of an input binding, by its name in `function.json`.
    ///
    /// # Errors
    ///
    /// The value is not a `T`.
    pub fn input<T: DeserializeOwned>(&self, binding: &str) -> Result<Option<T>, Error> {
        find(&self.0.data, binding)
    }

    /// Gives an output binding its value. The host writes it only if the function succeeds. Text
    /// and bytes arrive unchanged, and any other list makes one message of each element.
    ///
    /// # Errors
    ///
    /// The value cannot be written as JSON.
    pub fn set_output(&self, binding: &str, value: &impl Serialize) -> Result<(), Error> {
        let output = Output::of(value).map_err(|error| {
            Error::permanent(format_args!(
                "the output {binding:?} cannot be written as JSON: {error}"
            ))
        })?;
        self.answer().outputs.insert(binding.to_owned(), output);
        Ok(())
    }

    /// Adds a line to the invocation's log in Azure. If the function fails, the host reads no log,
    /// so the line goes to standard error.
    pub fn log(&self, line: impl Into<String>) {
        let line = line.into();
        self.answer().logs.push(line);
    }

    pub(super) fn answer(&self) -> MutexGuard<'_, Answer> {
        self.0.answer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The name and the value of the trigger's binding, which the host sends first.
    pub(super) fn trigger(&self) -> Result<(&str, &RawValue), Error> {
        let first = self.0.data.first().map(|(name, value)| (name.as_str(), &**value));
        first.ok_or_else(|| {
            Error::permanent("the request has no binding; give the function a trigger")
        })
    }
}

fn find<T: DeserializeOwned>(values: &Values, name: &str) -> Result<Option<T>, Error> {
    let alike =
        || values.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let Some(value) = values.get(name).or_else(alike) else { return Ok(None) };
    if matches!(value.get(), "null" | r#""null""#) {
        return Ok(None);
    }
    read(name, value).map(Some)
}

pub(super) fn read<T: DeserializeOwned>(name: &str, value: &RawValue) -> Result<T, Error> {
    value::read(value).map_err(|error| {
        let kind = std::any::type_name::<T>();
        // The error is logged, and serde's other messages quote the value.
        let text = error.to_string();
        let cause = match text.rsplit_once(", expected ") {
            _ if !error.is_data() || text.starts_with("missing field") => text.clone(),
            Some((_, expected)) => format!("expected {expected}"),
            None => format!("it is refused at line {} column {}", error.line(), error.column()),
        };
        Error::permanent(format_args!("{name:?} cannot be read as `{kind}`: {cause}"))
    })
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation").field("id", &self.0.id).finish_non_exhaustive()
    }
}
