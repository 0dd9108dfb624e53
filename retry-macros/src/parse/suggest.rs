//! Finds the name that a misspelt one was meant to be.

/// Other libraries' words for our values, options and classes.
const SYNONYMS: [(&str, &str); 16] = [
    ("retries", "max_retry_count"),
    ("maxretries", "max_retry_count"),
    ("maxattempts", "max_retry_count"),
    ("attempts", "max_retry_count"),
    ("times", "max_retry_count"),
    ("mindelay", "minimum_interval"),
    ("maxdelay", "maximum_interval"),
    ("when", "retry_if"),
    ("notify", "on_retry"),
    ("adjust", "next_delay"),
    ("totaltimeout", "deadline"),
    ("loglevel", "level"),
    ("factor", "multiplier"),
    ("retry", "transient"),
    ("retryable", "transient"),
    ("fatal", "permanent"),
];

/// "did you mean ..?" if one of `known` is close to `written`, or else the list of them.
pub(crate) fn advice(written: &str, known: &[&str]) -> String {
    match closest(written, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

pub(crate) fn closest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written = letters(written);
    let by_distance = known.iter().map(|name| (distance(&written, &letters(name)), *name));
    let misspelt = by_distance.min().filter(|(distance, _)| *distance <= written.len() / 3);
    let synonym = known.iter().find(|name| SYNONYMS.contains(&(&written, name)));
    let shortened = known.iter().find(|name| written.len() > 2 && letters(name).contains(&written));
    synonym.copied().or(misspelt.map(|(_, name)| name)).or(shortened.copied())
}

fn letters(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// The fewest insertions, removals and replacements that turn one word into the other.
fn distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for from in from.bytes() {
        let mut next = vec![row[0] + 1];
        for (index, to) in to.bytes().enumerate() {
            let replaced = row[index] + usize::from(from != to);
            next.push(replaced.min(row[index + 1].min(next[index]) + 1));
        }
        row = next;
    }
    row[to.len()]
}

#[cfg(test)]
mod tests {
    use super::{closest, distance};

    #[test]
    fn each_edit_costs_one() {
        for (from, to, edits) in [
            ("keep", "keep", 0),
            ("keep", "", 4),
            ("keep", "eep", 1),
            ("keep", "kee", 1),
            ("keep", "deep", 1),
            ("jitter", "fitters", 2),
        ] {
            assert_eq!((distance(from, to), distance(to, from)), (edits, edits), "{from}, {to}");
        }
    }

    #[test]
    fn a_third_may_be_wrong_and_three_letters_are_an_abbreviation() {
        let known = ["budget", "max_elapsed", "retry_if"];
        for (written, meant) in [
            ("bodgit", Some("budget")),
            ("bodgix", None),
            ("MaxElapsed", Some("max_elapsed")),
            ("max", Some("max_elapsed")),
            ("ma", None),
            ("when", Some("retry_if")),
            ("fatal", None),
        ] {
            assert_eq!(closest(written, &known), meant, "{written}");
        }
    }
}
