//! Keys that are no setting. One that was meant as a limit must not be ignored.

use super::error::ConfigError;
use super::setting::Entries;
use super::value::{Quoted, Value, letters};

/// Parts of the names that other libraries give their settings.
const STEMS: &str = "retry retries attempt delay interval elapsed timeout deadline backoff jitter \
    multipl factor strategy budget breaker limit wait duration";

pub(super) const POLICY: &str = "a retry policy";

/// Refuses an unknown key. Azure ignores them, so in a file of a cloud's format only one that
/// resembles a setting is refused.
pub(super) fn check(
    block: Entries<'_>,
    what: &str,
    known: &[&str],
    is_cloud_file: bool,
) -> Result<(), ConfigError> {
    for (key, value) in block.entries {
        let written = letters(key);
        if *value == Value::Null || known.iter().any(|name| letters(name) == written) {
            continue;
        }
        let meant = known.iter().find(|name| is_near(&written, &letters(name)));
        let advice = if let Some(name) = meant {
            format!("write {name:?}")
        } else if let Some(option) =
            ["timeout", "deadline"].iter().find(|name| written == **name).filter(|_| what == POLICY)
        {
            format!("give it to the option `{option}`, or to a profile")
        } else if !is_cloud_file || has_stem(&written) {
            format!("the keys are {}", known.join(", "))
        } else {
            #[cfg(feature = "tracing")]
            tracing::warn!(target: "retry_runtime", key, "ignoring an unknown key in the retry block");
            continue;
        };
        return Err(ConfigError::new(format_args!(
            "{} is no setting of {what}; {advice}",
            Quoted(key)
        )));
    }
    Ok(())
}

fn has_stem(written: &str) -> bool {
    STEMS.split(' ').any(|stem| written.contains(stem))
        || ["max", "min", "count"].iter().any(|start| written.starts_with(start))
}

/// Whether `written` is `known` with more behind it, or differs by two letters in any order.
fn is_near(written: &str, known: &str) -> bool {
    let count = |text: &str, letter| text.bytes().filter(|byte| *byte == letter).count();
    let difference = |letter| count(written, letter).abs_diff(count(known, letter));
    written.starts_with(known)
        || written.len() <= known.len() + 2 && (b'a'..=b'z').map(difference).sum::<usize>() <= 2
}
