//! What a download makes of each series of answers.

use super::origin::Framing::{Chunks, Close};
use super::origin::{Answer, Origin, Request};
use super::{CLIENTS, FILE, TAG, download, read};

const MONDAY: &str = "Mon, 13 Nov 2023 00:00:00 GMT";
const TUESDAY: &str = "Tue, 14 Nov 2023 00:00:00 GMT";

fn untagged() -> Answer {
    Answer::new(200, FILE)
}

fn whole() -> Answer {
    untagged().header("etag", TAG)
}

fn untagged_part(from: usize, to: usize) -> Answer {
    Answer::new(206, &FILE[from..to]).range(format_args!("{from}-{}/10", to - 1))
}

fn part(from: usize, to: usize) -> Answer {
    untagged_part(from, to).header("etag", TAG)
}

fn tagged(status: u16, body: &str) -> Answer {
    Answer::new(status, body).header("etag", TAG)
}

fn unsatisfiable(total: usize) -> Answer {
    Answer::new(416, "").range(format_args!("*/{total}"))
}

/// Runs a download with one retry. `ranges` has the start of each request's range, or `-` for none.
/// It expects the rest of the file, or an error with the given text after right bytes only.
async fn check_from(
    (start, version): (usize, Option<&str>),
    answers: &[Answer],
    ranges: &str,
    error: Option<&str>,
) {
    println!("{answers:?}");
    for client in &*CLIENTS {
        let origin = Origin::scripted(answers.to_vec()).await;
        let mut body = download(client, &origin.url, 1).starting_at(start as u64, version);
        let (text, end) = read(&mut body).await;
        let rest = FILE.get(start..).unwrap_or_default();
        match (end, error) {
            (Ok(()), None) => assert_eq!((&*text, body.total()), (rest, Some(10))),
            (Err(found), Some(expected)) => {
                assert!(
                    found.to_string().contains(expected) && rest.starts_with(&text),
                    "{text}: {found}"
                );
                assert_eq!(found.is_file_changed(), expected.starts_with("the file has"));
            }
            (end, _) => panic!("{text}: {end:?}"),
        }
        let is_paired =
            |request: &Request| request.from().is_some() || request.header("if-range").is_none();
        assert!(origin.requests().iter().all(is_paired));
        let asked = origin.requests().into_iter().map(|request| request.from());
        let asked: Vec<_> =
            asked.map(|from| from.map_or("-".into(), |from| from.to_string())).collect();
        assert_eq!(asked.join(" "), ranges);
    }
}

async fn gives(answers: &[Answer], ranges: &str) {
    check_from((0, None), answers, ranges, None).await;
}

async fn fails(answers: &[Answer], ranges: &str, error: &str) {
    check_from((0, None), answers, ranges, Some(error)).await;
}

#[tokio::test]
async fn it_resumes_for_as_long_as_it_gains_ground() {
    gives(&[whole()], "-").await;
    gives(&[whole().framed(Chunks)], "-").await;
    gives(&[whole().header("content-length", 3).framed(Chunks)], "-").await;
    gives(&[whole().cut(2), part(2, 10).cut(3), part(5, 10).cut(1), part(6, 10)], "- 2 5 6").await;
    gives(&[whole().framed(Chunks).cut(4), part(4, 10).framed(Chunks)], "- 4").await;
    fails(&[whole().cut(2), part(2, 10).cut(0), whole()], "- 2", "body").await;
    fails(&[whole().cut(2), whole().cut(2), whole()], "- 2", "body").await;
}

#[tokio::test]
async fn a_part_goes_where_its_header_says() {
    let first = || whole().cut(4);
    gives(&[first(), part(1, 10)], "- 4").await;
    gives(&[first(), part(4, 6), part(6, 7), part(7, 10)], "- 4 6 7").await;
    gives(&[part(0, 5), part(5, 10)], "- 5").await;
    gives(&[first(), tagged(206, "45").range("4-9/10"), part(6, 10)], "- 4 6").await;
    gives(&[first(), tagged(200, "456789").range("4-9/10")], "- 4").await;
    gives(&[tagged(206, FILE).range("0-9/*"), unsatisfiable(10)], "- 10").await;
    gives(&[part(1, 10), whole()], "- -").await;
    fails(&[first(), part(5, 10)], "- 4", "from byte 5, but the download is at byte 4").await;
    fails(&[first(), part(0, 3)], "- 4", "nothing after byte 4").await;
    fails(&[part(0, 4), part(0, 4), part(0, 4)], "- 4 4", "nothing after byte 4").await;
}

#[tokio::test]
async fn in_doubt_it_asks_for_the_whole_file() {
    for doubtful in [
        tagged(200, "456789"),
        tagged(200, "456789").framed(Chunks),
        tagged(206, "456789"),
        tagged(206, FILE).range("4-9/10"),
        tagged(206, "456789").range("4-10/10"),
        tagged(206, "456789").range("+4-9/10"),
        tagged(206, "456789").header("content-range", "items 4-9/10"),
        tagged(206, "").range("4-3/10"),
        part(4, 10).framed(Close),
        part(4, 10).header("content-encoding", "compress"),
        untagged_part(4, 10),
        untagged_part(4, 10).header("etag", "W/\"v1\""),
        unsatisfiable(4),
        Answer::new(416, ""),
    ] {
        gives(&[whole().cut(4), doubtful.clone(), whole()], "- 4 -").await;
        gives(&[whole().framed(Chunks).cut(4), doubtful, whole()], "- 4 -").await;
    }
    gives(&[whole().cut(4), whole()], "- 4").await;
    gives(&[whole().cut(4), untagged().cut(6), whole()], "- 4 -").await;
    gives(&[whole().cut(4), untagged_part(0, 10)], "- 4").await;
    gives(&[part(0, 4), tagged(206, "4567").range("4-5/10").framed(Chunks), whole()], "- 4 -")
        .await;
    fails(&vec![tagged(206, FILE); 2], "- -", "do not show where it belongs").await;
}

#[tokio::test]
async fn only_a_strong_version_allows_a_range() {
    let dated = |answer: Answer, at| answer.header("last-modified", at).header("date", TUESDAY);
    gives(&[dated(untagged(), MONDAY).cut(4), dated(untagged_part(4, 10), MONDAY)], "- 4").await;
    for first in [
        untagged(),
        dated(untagged(), TUESDAY),
        untagged().header("last-modified", MONDAY),
        dated(untagged(), MONDAY).header("etag", "W/\"v1\""),
        untagged().header("etag", MONDAY),
        whole().header("content-encoding", "compress"),
    ] {
        gives(&[first.clone().cut(4), first], "- -").await;
    }
    gives(&[whole().header("content-encoding", "identity").cut(4), part(4, 10)], "- 4").await;
    gives(
        &[whole().cut(4), whole().header("content-encoding", "compress").cut(6), whole()],
        "- 4 -",
    )
    .await;
}

#[tokio::test]
async fn a_part_need_not_repeat_the_date_that_it_was_asked_for() {
    let dated = || untagged().header("last-modified", MONDAY).header("date", TUESDAY);
    gives(&[dated().cut(4), untagged_part(4, 10).cut(2), untagged_part(6, 10)], "- 4 6").await;
    check_from((4, Some(MONDAY)), &[untagged_part(4, 10)], "4", None).await;
    // Only a 206 says that the condition has held, and it must have the same `ETag` as the whole.
    let under_200 = Answer::new(200, "456789").range("4-9/10");
    for doubtful in [under_200, part(4, 10)] {
        gives(&[dated().cut(4), doubtful, dated()], "- 4 -").await;
    }
    let changed = untagged_part(4, 10).header("last-modified", TUESDAY);
    fails(&[dated().cut(4), changed], "- 4", "the file has changed").await;
}

fn to(path: &str) -> Answer {
    Answer::new(302, "").header("location", path)
}

#[tokio::test]
async fn a_version_holds_for_one_url_less_its_query() {
    const CHANGED: &str = "the file has changed";
    let first = || [to("/a?signature=1"), whole().cut(4)];
    let then = |answers: &[Answer]| [&first(), answers].concat();
    gives(&then(&[to("/a?signature=2"), part(4, 10)]), "- - 4 4").await;
    gives(&then(&[to("/b"), part(4, 10), to("/b"), whole()]), "- - 4 4 - -").await;

    let (other_part, other) = (tagged(206, "efghij").range("4-9/10"), tagged(200, "abcdefghij"));
    fails(&then(&[to("/b"), other_part.clone(), to("/b"), other.clone()]), "- - 4 4 - -", CHANGED)
        .await;
    fails(&then(&[other_part.clone(), other.clone()]), "- - 4 -", CHANGED).await;
    fails(&[whole().cut(4), to("/b"), other_part, to("/b"), other], "- 4 4 - -", CHANGED).await;
    let all_but_its_end = [to("/a"), whole().framed(Close).cut(4)];
    let shorter = [to("/b"), unsatisfiable(4).header("etag", TAG), to("/b"), tagged(200, "abcd")];
    fails(&[&all_but_its_end[..], &shorter].concat(), "- - 4 4 - -", CHANGED).await;
}

#[tokio::test]
async fn a_mirror_with_the_same_bytes_goes_on_under_its_own_version() {
    let mirrored = |answer: Answer| answer.header("etag", "\"m1\"");
    let answers = [
        to("/a"),
        whole().cut(4),
        to("/b"),
        mirrored(untagged()).cut(6),
        to("/b"),
        mirrored(untagged_part(6, 10)),
    ];
    gives(&answers, "- - 4 4 6 6").await;
    // Its version counts only once it has repeated all the bytes so far.
    let answers = [
        to("/a"),
        whole().cut(4),
        to("/b"),
        mirrored(untagged()).cut(3),
        to("/b"),
        mirrored(untagged()),
    ];
    for client in &*CLIENTS {
        let origin = Origin::scripted(answers.clone()).await;
        assert_eq!(read(&mut download(client, &origin.url, 2)).await.0, FILE);
        assert_eq!(origin.requests()[5].from(), None);
    }
}

#[tokio::test]
async fn bytes_from_an_answer_without_a_version_leave_none_for_a_later_run() {
    for second in [vec![untagged().cut(6)], vec![to("/b"), untagged().cut(6)]] {
        let origin = Origin::scripted([whole().cut(4)].into_iter().chain(second)).await;
        let mut body = download(&CLIENTS[0], &origin.url, 1);
        assert_eq!((&*read(&mut body).await.0, body.version()), (&FILE[..6], None));
    }
}

#[tokio::test]
async fn the_version_for_a_later_run_names_where_a_redirect_has_led() {
    let answers = [
        to("/a?signature=1"),
        whole(),
        to("/a?signature=2"),
        part(4, 10),
        to("/b"),
        part(4, 10),
        part(4, 10),
    ];
    for client in &*CLIENTS {
        let origin = Origin::scripted(answers.clone()).await;
        let mut first = download(client, &origin.url, 0);
        read(&mut first).await.1.unwrap();
        assert_eq!(first.version(), Some(&*format!("{TAG} {}/a", origin.url)));
        let rest = async || {
            read(&mut download(client, &origin.url, 0).starting_at(4, first.version())).await
        };
        assert_eq!(rest().await.0, FILE[4..]);
        assert_eq!(origin.requests()[3].header("if-range"), Some(TAG));
        for _ in 0..2 {
            let (text, end) = rest().await;
            assert!(text.is_empty() && end.unwrap_err().is_file_changed());
        }
    }
    // A version without a URL holds wherever the first answer comes from.
    check_from((4, Some(TAG)), &[to("/b"), part(4, 10)], "4 4", None).await;
}

#[tokio::test]
async fn two_versions_are_never_joined() {
    const CHANGED: &str = "the file has changed";
    let other = |answer: Answer| answer.header("etag", "\"v2\"");
    fails(&[whole().cut(4), other(untagged())], "- 4", CHANGED).await;
    fails(&[whole().cut(4), other(untagged_part(4, 10))], "- 4", CHANGED).await;
    fails(&[whole().cut(4), tagged(206, "456789a").range("4-10/11")], "- 4", CHANGED).await;
    fails(&[untagged().cut(4), Answer::new(200, "012x456789")], "- -", CHANGED).await;
    let in_chunks = |body| Answer::new(200, body).framed(Chunks);
    fails(&[in_chunks(FILE).cut(3), in_chunks("x12")], "- -", CHANGED).await;
    fails(&[in_chunks(FILE).cut(4), in_chunks("012")], "- -", "the file has 3 bytes").await;
    fails(&[untagged().cut(9), in_chunks("0123456789a")], "- -", "past its stated end").await;
    gives(&[untagged().cut(4), in_chunks("012345"), untagged()], "- - -").await;
    let other_middle = Answer::new(206, "23xx6789").range("2-9/10");
    check_from((4, None), &[part(4, 10).cut(2), other_middle], "4 6", Some(CHANGED)).await;
    // Before the first byte any version will do.
    gives(&[other(Answer::new(200, "abc")).cut(0), whole().cut(4), part(4, 10)], "- - 4").await;
}

#[tokio::test]
async fn a_part_that_turns_out_to_be_something_else_is_never_a_success() {
    let mislabelled = tagged(206, FILE).range("4-9/10").framed(Chunks);
    let origin = Origin::scripted([part(0, 4), mislabelled, whole()]).await;
    assert!(
        read(&mut download(&CLIENTS[0], &origin.url, 1)).await.1.unwrap_err().is_file_changed()
    );
}

#[tokio::test]
async fn an_end_that_may_be_a_broken_connection_is_checked() {
    let (open, tagged) = (|| untagged().framed(Close), || whole().framed(Close));
    gives(&[tagged().cut(4), part(4, 10)], "- 4").await;
    gives(&[tagged(), unsatisfiable(10)], "- 10").await;
    gives(&[open().cut(4), open().cut(2), open(), open()], "- - - -").await;
    gives(&[untagged().cut(4), open().cut(6), open()], "- - -").await;
    gives(&[part(0, 10).framed(Chunks).cut(10), unsatisfiable(10)], "- 10").await;
}

#[tokio::test]
async fn it_starts_from_an_offset() {
    let (any, pinned) = (|start| (start, None), |start| (start, Some(TAG)));
    let other = || untagged().header("etag", "\"v2\"");
    check_from(any(4), &[untagged_part(4, 10)], "4", None).await;
    check_from(any(4), &[part(2, 10).cut(4), part(6, 10)], "4 6", None).await;
    check_from(any(4), &[untagged_part(4, 6), untagged()], "4 -", None).await;
    check_from(pinned(4), &[part(4, 10)], "4", None).await;
    check_from(pinned(4), &[whole(), whole()], "4 -", None).await;
    check_from(pinned(10), &[unsatisfiable(10)], "10", None).await;
    check_from(pinned(10), &[Answer::new(416, ""), whole().cut(0)], "10 -", None).await;
    check_from(pinned(4), &[other()], "4", Some("the file has changed")).await;
    let replaced = [unsatisfiable(10).header("etag", "\"v2\""), other()];
    check_from(pinned(10), &replaced, "10 -", Some("the file has changed")).await;
    check_from(any(11), &[unsatisfiable(10), whole()], "11 -", Some("the file has 10 bytes")).await;
    check_from(pinned(4), &[untagged_part(4, 10), untagged()], "4 -", Some("does not say")).await;
    let compressed = vec![whole().header("content-encoding", "compress"); 2];
    check_from(pinned(4), &compressed, "4 -", Some("compresses")).await;
    for bad in ["v1", "W/\"v1\"", "\"v\n1\""] {
        check_from((4, Some(bad)), &[], "", Some("neither a strong ETag")).await;
    }
}

#[tokio::test]
async fn a_status_that_brings_no_file_is_an_error() {
    gives(&[Answer::new(503, ""), whole()], "- -").await;
    fails(&[whole().cut(4), Answer::new(404, "")], "- 4", "404").await;
    fails(&[unsatisfiable(0)], "-", "416").await;
    fails(&[Answer::new(202, "soon")], "-", "status 202").await;
    fails(&[Answer::new(304, "")], "-", "status 304").await;
}

/// The client decompresses, so the bytes that it has given are not those that a range counts.
#[cfg(feature = "protocols")]
#[tokio::test]
async fn parts_of_a_compressed_body_are_never_joined() {
    use super::origin::Framing::Length;
    use crate::compression::{TEXT, encodings};

    for client in &*CLIENTS {
        for (encoding, bytes) in encodings() {
            for (framing, cut) in (1..bytes.len()).flat_map(|cut| [(Length, cut), (Chunks, cut)]) {
                let (bytes, mut first_cut) = (bytes.clone(), Some(cut));
                let origin = Origin::start(move |request| {
                    let (from, length) = (request.from().unwrap_or(0), bytes.len());
                    let answer = match (from, first_cut.take()) {
                        (0, Some(cut)) => Answer::new(200, &bytes).cut(cut),
                        (0, None) => Answer::new(200, &bytes),
                        _ => Answer::new(206, &bytes[from..])
                            .range(format_args!("{from}-{}/{length}", length - 1)),
                    };
                    answer.header("etag", TAG).header("content-encoding", encoding).framed(framing)
                });
                let origin = origin.await;
                let (text, end) = read(&mut download(client, &origin.url, 3)).await;
                assert!(
                    text == TEXT && end.is_ok(),
                    "{encoding} {framing:?} {cut}: {text} {end:?}"
                );
            }
        }
    }
}
