//! Servers that misbehave at random for some answers, and then behave.

use super::origin::{Answer, Framing, Origin, Request};
use super::{CLIENTS, download, read};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use testkit::properties::seeded;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Quirk {
    #[default]
    None,
    Busy,
    IgnoresRange,
    Repeats,
    Skips,
    Shortens,
    PartAs200,
    PartAs200WithoutRange,
    IgnoresIfRange,
    OmitsVersion,
}

const QUIRKS: &[Quirk] = &[
    Quirk::None,
    Quirk::Busy,
    Quirk::IgnoresRange,
    Quirk::Repeats,
    Quirk::Skips,
    Quirk::Shortens,
    Quirk::PartAs200,
    Quirk::PartAs200WithoutRange,
    Quirk::IgnoresIfRange,
    Quirk::OmitsVersion,
];

#[derive(Clone, Copy, Debug, Default)]
struct Turn {
    quirk: Quirk,
    amount: usize,
    cut: Option<usize>,
    is_chunked: bool,
    /// Which of the files the server has now.
    file: usize,
}

fn turns(files: usize) -> impl Strategy<Value = Vec<Turn>> {
    let turn = (
        select(QUIRKS),
        1..6_usize,
        option::weighted(0.8, 0..9_usize),
        any::<bool>(),
        0..files * 3,
    );
    let turn = turn.prop_map(|(quirk, amount, cut, is_chunked, file)| Turn {
        quirk,
        amount,
        cut,
        is_chunked,
        file: usize::from(file > 3),
    });
    vec(turn, 0..10)
}

fn answer(turn: Turn, file: &str, has_tags: bool, request: &Request) -> Answer {
    let Turn { quirk, amount, .. } = turn;
    let (tag, length) = (format!("\"v{}\"", turn.file), file.len());
    let is_current = request.header("if-range").is_none_or(|asked| asked == tag);
    let from = request.from().filter(|_| is_current || quirk == Quirk::IgnoresIfRange);
    let part = |status, from: usize, to: usize| {
        Answer::new(status, &file[from..to]).range(format_args!("{from}-{}/{length}", to - 1))
    };
    let mut answer = match (quirk, from) {
        (Quirk::Busy, _) => return Answer::new(503, ""),
        (Quirk::IgnoresRange, _) | (_, None) => Answer::new(200, file),
        (_, Some(from)) if from >= length => Answer::new(416, "").range(format_args!("*/{length}")),
        (Quirk::Repeats, Some(from)) => part(206, from.saturating_sub(amount), length),
        (Quirk::Skips, Some(from)) => part(206, (from + amount).min(length - 1), length),
        (Quirk::Shortens, Some(from)) => part(206, from, length.min(from + amount)),
        (Quirk::PartAs200, Some(from)) => part(200, from, length),
        (Quirk::PartAs200WithoutRange, Some(from)) => Answer::new(200, &file[from..]),
        (_, Some(from)) => part(206, from, length),
    };
    if has_tags && quirk != Quirk::OmitsVersion {
        answer = answer.header("etag", tag);
    }
    answer = answer.framed(if turn.is_chunked { Framing::Chunks } else { Framing::Length });
    turn.cut.into_iter().fold(answer, Answer::cut)
}

/// Gives `judge` the rest of each file from the start, what the download gave, and whether it
/// succeeded. The files have two letters, so that they often begin alike.
fn for_random_servers(files: usize, judge: fn(&[&str], &str, bool) -> bool) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let start = option::of(any::<Index>());
    let cases =
        (vec("a{0,8}[ab]{0,16}", files), turns(files), any::<bool>(), start, any::<Index>());
    let outcome =
        TestRunner::new(seeded(500)).run(&cases, |(files, turns, has_tags, start, client)| {
            let start = start.map_or(0, |start| start.index(files[0].len() + 1).min(4));
            let (served, mut turns) = (files.clone(), turns.into_iter());
            let (text, end) = runtime.block_on(async {
                let origin = Origin::start(move |request| {
                    let turn = turns.next().unwrap_or_default();
                    answer(turn, &served[turn.file], has_tags, request)
                });
                let origin = origin.await;
                let body = download(client.get(&CLIENTS), &origin.url, 10);
                read(&mut body.starting_at(start as u64, None)).await
            });
            let rests: Vec<_> = files.iter().filter_map(|file| file.get(start..)).collect();
            prop_assert!(judge(&rests, &text, end.is_ok()), "{text:?} {end:?}");
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn a_file_that_stays_the_same_arrives_whole() {
    for_random_servers(1, |rests, text, is_ok| is_ok && text == rests[0]);
}

#[test]
fn of_a_file_that_changes_one_version_arrives_or_the_start_of_one_and_an_error() {
    for_random_servers(2, |rests, text, is_ok| {
        rests.iter().any(|rest| if is_ok { *rest == text } else { rest.starts_with(text) })
    });
}
