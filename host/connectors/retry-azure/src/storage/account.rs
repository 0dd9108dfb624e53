//! Makes clients for the queues of one storage account.
//!
//! No message here quotes what it was given, because a key or a signature may be in any part of it.

use super::signing::SharedKey;
use crate::Error;
use azure_core::credentials::TokenCredential;
use azure_core::http::{RetryOptions, Url};
use azure_storage_queue::{QueueClient, QueueClientOptions};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::collections::HashMap;
use std::sync::Arc;

/// What `UseDevelopmentStorage=true` stands for. Microsoft publishes this key for its emulators.
const EMULATOR: &str = "AccountName=devstoreaccount1;\
    AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==;\
    QueueEndpoint=http://127.0.0.1:10001/devstoreaccount1";

pub(super) struct Account {
    /// With the SAS as its query, if there is one.
    endpoint: Url,
    key: Option<Arc<SharedKey>>,
    token: Option<Arc<dyn TokenCredential>>,
}

impl Account {
    pub(super) fn from_connection_string(text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| {
            Error::permanent(format_args!(
                "the connection string {cause}; copy it whole from the storage account's access keys"
            ))
        };
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{FEFF}\"'".contains(c));
        let mut settings = HashMap::new();
        for part in text.split(';').filter(|part| !part.trim().is_empty()) {
            let (name, value) =
                part.split_once('=').ok_or_else(|| refuse("has a part without `=`"))?;
            if settings.insert(name.trim().to_ascii_lowercase(), value.trim()).is_some() {
                return Err(refuse("has a setting twice"));
            }
        }
        let get = |name: &str| settings.get(name).copied().filter(|value| !value.is_empty());
        if get("usedevelopmentstorage").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            if get("developmentstorageproxyuri").is_some() {
                return Err(Error::permanent(
                    "`DevelopmentStorageProxyUri` is not supported; write the emulator's `AccountName`, `AccountKey` and `QueueEndpoint`",
                ));
            }
            return Self::from_connection_string(EMULATOR);
        }
        if get("sharedaccesskeyname").is_some() {
            return Err(refuse("is for Service Bus or Event Hubs, not for Queue Storage"));
        }

        let endpoint = match (get("queueendpoint"), get("accountname")) {
            (Some(endpoint), _) => endpoint.to_owned(),
            (None, Some(account)) => {
                let scheme = get("defaultendpointsprotocol").unwrap_or("https");
                format!(
                    "{scheme}://{account}.queue.{}",
                    get("endpointsuffix").unwrap_or("core.windows.net")
                )
            }
            (None, None) => return Err(refuse("has neither `AccountName` nor `QueueEndpoint`")),
        };
        let mut endpoint =
            web_url(&endpoint).ok_or_else(|| refuse("gives no valid URL for its queues"))?;
        let key = match (get("sharedaccesssignature"), get("accountname"), get("accountkey")) {
            (Some(signature), ..) => {
                endpoint.set_query(Some(signature.trim_start_matches('?')));
                None
            }
            (None, Some(account), Some(key)) if BASE64_STANDARD.decode(key).is_ok() => {
                Some(Arc::new(SharedKey::new(account, key)))
            }
            (None, Some(_), Some(_)) => {
                return Err(refuse("has an `AccountKey` that is not base64"));
            }
            _ => {
                return Err(refuse(
                    "has neither `AccountName` with `AccountKey`, nor `SharedAccessSignature`",
                ));
            }
        };
        Ok(Self { endpoint, key, token: None })
    }

    /// The account and the queue's name. Without `token` the URL must have a signature.
    pub(super) fn from_queue_url(
        url: &str,
        token: Option<Arc<dyn TokenCredential>>,
    ) -> Result<(Self, String), Error> {
        let refuse = |cause: &str| {
            let query = if token.is_some() { "" } else { "?sv=..&sig=.." };
            Error::permanent(format_args!(
                "the queue's URL {cause}; write it as https://ACCOUNT.queue.core.windows.net/QUEUE{query}"
            ))
        };
        let mut endpoint = web_url(url).ok_or_else(|| refuse("cannot be read"))?;
        let queue = queue_name(&endpoint).to_owned();
        if queue.is_empty() {
            return Err(refuse("names no queue"));
        }
        if token.is_some() && endpoint.scheme() != "https" {
            return Err(refuse("must use https to carry a token"));
        }
        if token.is_none() && !endpoint.query_pairs().any(|(name, _)| name == "sig") {
            return Err(refuse("has no signature"));
        }
        if let Ok(mut segments) = endpoint.path_segments_mut() {
            segments.pop_if_empty().pop();
        }
        Ok((Self { endpoint, key: None, token }, queue))
    }

    pub(super) fn client(&self, queue: &str) -> Result<QueueClient, Error> {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push(queue);
        }
        let mut options = QueueClientOptions::default();
        // The trigger makes the retries, and keeps messages hidden meanwhile.
        options.client_options.retry = RetryOptions::none();
        options.client_options.per_try_policies.extend(self.key.clone().map(|key| key as _));
        QueueClient::new(url, self.token.clone(), Some(options))
            .map_err(|error| Error::permanent(retry_host::loggable(&error)))
    }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) fn queue_name(url: &Url) -> &str {
    url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_connection_string_gives_the_queues_url() {
        let azure = "https://shop.queue.core.windows.net/orders";
        for (text, url) in [
            (
                "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=a2V5;EndpointSuffix=core.windows.net",
                azure,
            ),
            ("\u{FEFF}\"accountname = shop; ACCOUNTKEY=a2V5eQ==;\"\r\n", azure),
            (
                "AccountName=shop;AccountKey=a2V5;EndpointSuffix=core.chinacloudapi.cn",
                "https://shop.queue.core.chinacloudapi.cn/orders",
            ),
            (
                "QueueEndpoint=https://shop.queue.core.windows.net/;SharedAccessSignature=?sv=1&sig=a%2B",
                &format!("{azure}?sv=1&sig=a%2B"),
            ),
            ("UseDevelopmentStorage=true", "http://127.0.0.1:10001/devstoreaccount1/orders"),
        ] {
            let client = Account::from_connection_string(text).unwrap().client("orders").unwrap();
            assert_eq!(client.url().as_str(), url);
        }
    }
}
