//! Reads events from JSON Lines. A value may also span several lines.

use crate::arguments::ArrayMeans;
use crate::text::shortened;
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::value::RawValue;
use std::io::Read;

/// The whole input is held, so that a bad line anywhere adds nothing.
const LARGEST_INPUT: u64 = 256 << 20;
/// The queue's own limit on an event. It is checked here too, so that the message can name the
/// line.
const LARGEST_EVENT: usize = 1 << 20;

pub fn events(input: impl Read, array: Option<ArrayMeans>) -> Result<Vec<Box<RawValue>>> {
    let text = text(input)?;
    let mut values = values(&text)?;
    let is_array = |value: &RawValue| value.get().starts_with('[');
    match (array, &values[..]) {
        (None, [only]) if is_array(only) => bail!(
            "the input is one array; pass `--array events` if each element is an event, or `--array event` if the array is"
        ),
        (Some(ArrayMeans::Events), _) => {
            let elements = values.iter().map(|value| {
                ensure!(
                    is_array(value),
                    "line {} has no array; leave `--array events` out",
                    line_of(&text, value)
                );
                Ok(serde_json::from_str::<Vec<&RawValue>>(value.get())?)
            });
            values = elements.collect::<Result<Vec<_>>>()?.concat();
        }
        _ => {}
    }
    ensure!(!values.is_empty(), "the input is empty");
    let checked = values.into_iter().map(|event| {
        check(event)
            .map_err(|cause| anyhow!("the event on line {} {cause}", line_of(&text, event)))?;
        Ok(event.to_owned())
    });
    checked.collect()
}

fn text(input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    input.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_INPUT, "the input is over 256 MiB; split it");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    // JSON has no line break inside a string.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let damage = text.find('\0').or(text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged));
    match damage {
        Some(offset) => {
            bail!("line {} is not UTF-8 text; save the file as UTF-8", line_at(&text, offset))
        }
        None => Ok(text),
    }
}

fn values(text: &str) -> Result<Vec<&RawValue>> {
    let (mut stream, mut values) =
        (serde_json::Deserializer::from_str(text).into_iter(), Vec::new());
    loop {
        let rest = &text[stream.byte_offset()..];
        let gap = &rest[..rest.len() - rest.trim_start_matches([' ', '\t', '\n']).len()];
        let line = || line_at(text, text.len() - rest.len() + gap.len());
        let Some(value) = stream.next() else { return Ok(values) };
        values.push(value.map_err(|error| {
            let place = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
            let place = shortened(&place[place.floor_char_boundary(error.column().saturating_sub(20))..], 40);
            anyhow!(
                "line {} is not JSON: {error}, near `{place}`; write one value on each line, without comments, NaN or trailing commas",
                line()
            )
        })?);
        ensure!(
            values.len() == 1 || gap.contains('\n'),
            "line {} has more than one value; put each event on a line of its own",
            line()
        );
    }
}

/// A worker would refuse what nests too deeply, or has a number out of range.
fn check(event: &RawValue) -> Result<()> {
    let bytes = event.get().len();
    ensure!(
        bytes <= LARGEST_EVENT,
        "has {bytes} bytes, over the limit of 1 MiB; store the data elsewhere and send its key"
    );
    let read = serde_json::from_str::<serde_json::Value>(event.get());
    read.map(drop).map_err(|error| anyhow!("cannot be read: {error} of that event; change it"))
}

/// `value` is a part of `text`.
fn line_of(text: &str, value: &RawValue) -> usize {
    line_at(text, value.get().as_ptr().addr() - text.as_ptr().addr())
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}
