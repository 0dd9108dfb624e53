//! Refuses a body whose retry would compile, and then silently do the wrong thing.

use crate::model::bindings::{Binding, Bindings, Kind};
use crate::model::nature::Nature;
use crate::model::options::Options;
use crate::words::{Reach, Role, Use, word};
use syn::{Error, Result};

/// Methods that by convention change nothing.
const READS: &str = "as_bytes as_slice as_str clone contains contains_key first get is_empty \
    is_none is_some iter keys last len size_hint to_owned to_string to_vec try_clone values";

/// The first words of methods that by convention change their receiver.
const CHANGES: &str = "advance append clear drain extend insert next pop push remove retain set \
    swap take truncate";

/// The variables that are unfit for a retry if rustc finds their type to be what it seems.
pub(crate) fn check<'a>(bindings: &'a Bindings, options: &Options) -> Result<Vec<&'a Binding>> {
    let mut doubts = Vec::new();
    for binding in bindings.all.iter().filter(|_| !options.is_once) {
        let variable = Variable { bindings, binding, word: word(&binding.outer) };
        if Options::lists(&options.keep, &binding.outer) {
            variable.check_kept()?;
            continue;
        }
        if variable.check_position()? {
            doubts.push(binding);
        }
        if binding.kind == Kind::Owned {
            variable.check_spare()?;
        }
        if !Options::lists(&options.restore, &binding.outer) {
            variable.check_loops()?;
        }
    }
    Ok(doubts)
}

struct Variable<'a> {
    bindings: &'a Bindings,
    binding: &'a Binding,
    word: String,
}

impl Variable<'_> {
    fn uses(&self) -> impl Iterator<Item = &Use> {
        self.bindings.body.outer(&self.word)
    }

    /// The uses of the other variables that `is_meant` picks.
    fn others(&self, is_meant: fn(&Binding) -> bool) -> impl Iterator<Item = &Use> {
        let others = self.bindings.all.iter().filter(move |other| is_meant(other));
        let words: Vec<_> = others.map(|it| word(&it.outer)).collect();
        let all = self.bindings.body.all.iter();
        all.filter(move |it| !it.is_inner && it.word != self.word && words.contains(&it.word))
    }

    /// A change of the variable itself, among the uses that `is_meant` picks. A method of unknown
    /// effect counts if nothing else could need the variable's `mut`.
    fn change(&self, is_meant: impl Fn(&Use) -> bool) -> Option<&Use> {
        let Binding { by_type, mutability, outer, .. } = self.binding;
        let is_owned = *by_type == Kind::Owned;
        let may_change = |used: &Use| {
            mutability.is_some()
                && *by_type != Kind::Reborrowed
                && used.how.reach != Reach::Lent
                && used.method().is_some_and(|method| !is_among(READS, method))
        };
        let changes = |used: &Use| match used.method() {
            Some(method) => is_owned && may_change(used) && is_change(method),
            None => used.rebinds() || is_owned && mutability.is_some() && used.how.is_changed,
        };
        let is_explained = self.bindings.hooks.names(outer)
            || self.uses().any(|it| changes(it) || may_change(it) && !is_meant(it));
        self.uses().find(|it| is_meant(it) && (changes(it) || !is_explained && may_change(it)))
    }

    fn check_kept(&self) -> Result<()> {
        let Some(change) = self.change(|used| used.place.moved.is_some()) else { return Ok(()) };
        let name = &self.word;
        let message = format!(
            "`keep({name})` cannot save this change, because the `move` block or closure around it takes its own `{name}`; remove that `move`, or if an attribute wrote it, put that attribute below the retry attribute"
        );
        Err(Error::new(change.span, message))
    }

    /// A loop that starts again from the old value would repeat what it did to something that lasts.
    fn check_loops(&self) -> Result<()> {
        let lasts = |other: &Binding| {
            other.by_type == Kind::Reborrowed
                || other.kind == Kind::Kept
                    && other.by_type == Kind::Owned
                    && other.mutability.is_some()
        };
        let may_change = |used: &&Use| match used.method() {
            Some(method) => !is_among(READS, method),
            None => {
                let is_passed = used.how.role != Role::Value && used.how.reach == Reach::Pointee;
                used.how.is_changed || used.how.reach == Reach::Itself || is_passed
            }
        };
        let lasting: Vec<&Use> = self.others(lasts).filter(may_change).collect();
        let beside = |used: &Use| {
            used.place.looped?;
            lasting.iter().find(|other| other.place.looped == used.place.looped)
        };
        let Some(change) = self.change(|used| beside(used).is_some()) else { return Ok(()) };
        let (name, other) = (&self.word, beside(change).map_or("", |other| &other.word));
        let message = format!(
            "a retry would start this loop from the first `{name}`, but what the loop did to `{other}` stays; add `keep({name})` to go on from where it failed, or `restore({name})` to start again"
        );
        Err(Error::new(change.span, message))
    }

    /// Refuses what needs the last clone of the variable.
    fn check_spare(&self) -> Result<()> {
        let name = &self.word;
        let unwraps = |used: &&Use| {
            used.callee().and_then(|callee| callee.split_once("::")).is_some_and(|(owner, it)| {
                is_among("Arc Rc", owner) && is_among("get_mut into_inner try_unwrap", it)
            })
        };
        if let Some(used) = self.uses().find(unwraps) {
            let message = format!(
                "this would always fail, because a spare clone of `{name}` is held for the next attempt; do it in the caller, or use `unwrap_or_clone` or `make_mut`"
            );
            return Err(Error::new(used.span, message));
        }
        let is_sender = matches!(self.binding.nature, Nature::Sender);
        let Some(used) = self.uses().find(|used| is_sender && self.awaits_closing(used)) else {
            return Ok(());
        };
        let message = format!(
            "giving up `{name}` here does not close its channel, because a spare clone is held for the next attempt; make the channel inside the body, or drop `{name}` and wait in the caller"
        );
        Err(Error::new(used.span, message))
    }

    /// Whether the body drops a sender here and then waits, or gives it away and drains a receiver.
    fn awaits_closing(&self, sender: &Use) -> bool {
        let is_whole = sender.how.reach == Reach::Itself;
        let is_dropped = sender.callee().is_some_and(|it| is_among("drop mem::drop", it))
            || sender.method().is_some_and(|it| is_among("clear take", it));
        let may_wait = |later: &Use| {
            let call = later.method().or(later.callee());
            let returns =
                |it| is_among(READS, it) || is_among("Ok Err drop", it) || it.ends_with('!');
            later.word == "await"
                || later.place.looped.is_some()
                || call.is_some_and(|it| !returns(it))
        };
        let mut later = self.bindings.body.all[sender.index + 1..].iter();
        if is_whole
            && is_dropped
            && later.any(|it| it.place.moved == sender.place.moved && may_wait(it))
        {
            return true;
        }
        self.others(|other| matches!(other.nature, Nature::Receiver)).any(|receiver| {
            let is_given = is_whole && (sender.method().is_none() || is_dropped)
                || sender.place.moved.is_some() && sender.place.moved != receiver.place.moved;
            let drains = match receiver.method() {
                Some("iter" | "into_iter" | "collect") => true,
                Some(method) if method.starts_with("try_") || method.ends_with("timeout") => false,
                _ => receiver.place.looped.is_some(),
            };
            receiver.index > sender.index && is_given && drains
        })
    }

    /// Refuses what a failed attempt leaves half used. It returns true if that is for rustc to tell.
    fn check_position(&self) -> Result<bool> {
        let Variable { binding, word: name, .. } = self;
        let is_looked_at = |used: &Use| match used.method() {
            Some(method) => is_among(READS, method) || has_verb("push set", method),
            None => used.how.reach == Reach::Part && !used.how.is_changed,
        };
        let calls = |names| self.uses().any(|it| it.method().is_some_and(|it| is_among(names, it)));
        let message = match binding.nature {
            Nature::Plain | Nature::Sender | Nature::Receiver => return Ok(false),
            Nature::Transaction if calls("begin savepoint savepoint_with_name transaction") => {
                return Ok(false);
            }
            Nature::Transaction => format!(
                "a transaction that has failed cannot be used again; take the pool or the connection and begin `{name}` inside the body, or add `keep({name})` if its errors leave it usable"
            ),
            _ if self.is_rewound() => return Ok(false),
            Nature::File(_) => return Ok(self.uses().any(|used| self.reads_or_writes(used))),
            _ if self.uses().all(is_looked_at) => return Ok(false),
            Nature::MayAdvance(_) | Nature::MayLend(_) => return Ok(true),
            Nature::Advances(called) => format!(
                "a retry would find the {called} `{name}` where the failed attempt left it; open or rewind it inside the body, or add `keep({name})` if going on from there is meant"
            ),
        };
        Err(Error::new(binding.outer.span(), message))
    }

    /// Whether each attempt begins at one place. A seek after a read does not see to that, nor one that appends.
    fn is_rewound(&self) -> bool {
        let Bindings { body, hooks, .. } = self.bindings;
        let first =
            |verbs| self.uses().find(|it| it.method().is_some_and(|it| has_verb(verbs, it)));
        let is_too_late = first("read write")
            .zip(first("rewind seek"))
            .is_some_and(|(used, seek)| used.index < seek.index);
        let stays =
            body.has("SeekFrom::Current") || body.has("SeekFrom::End") && first("write").is_some();
        let is_in_vain =
            is_too_late || stays && !body.has("SeekFrom::Start") && !body.has(".rewind");
        self.seeks() && (!is_in_vain || hooks.has(".rewind") || hooks.has(".seek"))
    }

    /// Whether the body or an option seeks, other than in another of the function's variables.
    fn seeks(&self) -> bool {
        let seeks = |name: &str| {
            is_among("rewind seek set_position", name.rsplit([':', '.']).next().unwrap_or(name))
        };
        let all = || self.bindings.body.all.iter().chain(&self.bindings.hooks.all);
        let on_others = all()
            .filter(|it| !it.is_inner && it.word != self.word && it.method().is_some_and(seeks));
        all().filter(|it| it.word.starts_with('.') && seeks(&it.word)).count() > on_others.count()
            || self.uses().any(|used| used.callee().is_some_and(seeks))
    }

    fn reads_or_writes(&self, used: &Use) -> bool {
        const STEMS: &str = "body copy decoder encoder read reader stream write writer";
        // `BufReader::new` has the word `reader`.
        let has_stem = |name: &str| {
            let spaced = name
                .chars()
                .flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it]));
            let name = spaced.collect::<String>().to_lowercase();
            !name.ends_with("_at") && name.split(['_', ':']).any(|word| is_among(STEMS, word))
        };
        match &used.how.role {
            _ if used.how.reach == Reach::Part => false,
            Role::Method(name) => {
                (name.starts_with("read") || name.starts_with("write")) && has_stem(name)
                    || is_among("bytes chain lines take try_clone", name)
            }
            Role::Argument(name) if !used.how.is_changed => {
                has_stem(name) || self.binding.by_type == Kind::Reborrowed && !name.ends_with('!')
            }
            Role::Value if self.binding.by_type == Kind::Reborrowed && !used.is_dotted() => true,
            role => used.how.is_changed || *role == Role::Mutable,
        }
    }
}

fn is_change(method: &str) -> bool {
    method.ends_with("_mut")
        || is_among("split_off split_to write_all write_fmt", method)
        || has_verb(CHANGES, method)
}

/// Whether the first word of a method's name is one of `verbs`.
fn has_verb(verbs: &str, method: &str) -> bool {
    method.split('_').next().is_some_and(|verb| is_among(verbs, verb))
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
