//! The table of options, and the ones that an attribute has.

use crate::words::word;
use syn::{Expr, Ident, Path};

/// How an option is written, and when its value is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// `name = variable`
    Variable,
    /// `name(a, b)`
    List,
    /// `name`
    Flag,
    /// `name = module::path`
    Module,
    /// An expression that is evaluated once for each call.
    Setting,
    /// An expression that is evaluated after an attempt.
    Hook,
    /// A closure or a function with these parameters, called after an attempt.
    Call(&'static [&'static str]),
    /// The same, and it may be async.
    AsyncCall(&'static [&'static str]),
}

pub(crate) struct Spec {
    pub key: Key,
    pub name: &'static str,
    pub form: Form,
    /// What follows the name in a correct use.
    example: &'static str,
}

macro_rules! table {
    ($($key:ident $name:literal $example:literal $form:expr;)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Key { $($key),* }

        pub(crate) const TABLE: &[Spec] = {
            use Form::{AsyncCall, Call, Flag, Hook, List, Module, Setting, Variable};
            &[$(Spec { key: Key::$key, name: $name, form: $form, example: $example }),*]
        };
    };
}

table! {
    Context       "context"         " = ctx"                              Variable;
    Keep          "keep"            "(argument)"                          List;
    Restore       "restore"         "(argument)"                          List;
    RetryIf       "retry_if"        " = |error| true"                     Call(&["error"]);
    Classify      "classify"        " = classify::io"                     Call(&["error"]);
    ClassifyOk    "classify_ok"     " = |value| None"                     Call(&["value"]);
    Until         "until"           " = |value| true"                     Call(&["value"]);
    Timeout       "timeout"         " = \"30s\""                          Setting;
    Deadline      "deadline"        " = \"10s\""                          Setting;
    OnTimeout     "on_timeout"      " = || error"                         Call(&[]);
    MaxElapsed    "max_elapsed"     " = \"5m\""                           Setting;
    MaxRetryAfter "max_retry_after" " = \"1h\""                           Setting;
    Backoff       "backoff"         " = delays"                           Setting;
    Multiplier    "multiplier"      " = 2.0"                              Setting;
    Jitter        "jitter"          " = Jitter::Full"                     Setting;
    NextDelay     "next_delay"      " = |event| event.delay()"            Call(&["event"]);
    Progress      "progress"        " = received.len()"                   Hook;
    Cancel        "cancel"          " = token.cancelled()"                Hook;
    CatchPanics   "catch_panics"    ""                                    Flag;
    Profile       "profile"         " = PROFILE"                          Hook;
    Limiter       "limiter"         " = &LIMITER"                         Hook;
    Budget        "budget"          " = &BUDGET"                          Hook;
    Breaker       "breaker"         " = &BREAKER"                         Hook;
    OnOpen        "on_open"         " = || error"                         Call(&[]);
    Hedge         "hedge"           " = \"50ms\""                         Setting;
    OnRetry       "on_retry"        " = |event| ()"                       AsyncCall(&["event"]);
    MapErr        "map_err"         " = |error, stop| error"              Call(&["error", "stop"]);
    Fallback      "fallback"        " = async |error, reason| Err(error)" AsyncCall(&["error", "reason"]);
    Name          "name"            " = \"load_user\""                    Hook;
    Level         "level"           " = \"debug\""                        Setting;
    Crate         "crate"           " = retry_runtime"                    Module;
}

/// The options that blocking code cannot have.
pub(crate) const ASYNC_ONLY: &[Key] =
    &[Key::Timeout, Key::Deadline, Key::Cancel, Key::Hedge, Key::Profile, Key::Limiter];

impl Spec {
    pub(crate) fn usage(&self) -> String {
        format!("{}{}", self.name, self.example)
    }
}

/// An option whose value is an expression.
pub(crate) struct Written {
    pub spec: &'static Spec,
    pub name: Ident,
    pub value: Expr,
}

impl Written {
    /// Whether the value is `async |..| ..` or `|..| async { .. }`.
    pub(crate) fn is_async(&self) -> bool {
        matches!(&self.value, Expr::Closure(closure)
            if closure.asyncness.is_some() || matches!(*closure.body, Expr::Async(_)))
    }
}

#[derive(Default)]
pub(crate) struct Options {
    pub context: Option<Ident>,
    pub keep: Vec<Ident>,
    pub restore: Vec<Ident>,
    pub catch_panics: bool,
    pub krate: Option<Path>,
    pub written: Vec<Written>,
    /// Whether they come from an `impl` block, and so may name what this method does not have.
    pub inherited: bool,
    /// Whether the method is marked `#[no_retry(once)]`.
    pub is_once: bool,
}

impl Options {
    /// Whether `list`, which is `keep` or `restore`, has the variable.
    pub(crate) fn lists(list: &[Ident], variable: &Ident) -> bool {
        list.iter().any(|listed| word(listed) == word(variable))
    }

    /// The variables that `keep` and `restore` name.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &Ident> {
        self.keep.iter().chain(&self.restore)
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Written> {
        self.written.iter().find(|option| option.spec.key == key)
    }

    /// The first of these options that the attribute has.
    pub(crate) fn first(&self, keys: &[Key]) -> Option<&Written> {
        keys.iter().find_map(|key| self.get(*key))
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn has_any(&self, keys: &[Key]) -> bool {
        keys.iter().any(|key| self.has(*key))
    }

    /// Whether the code needs the runtime's guarded call. Any other gets the plain one.
    pub(crate) fn are_guarded(&self) -> bool {
        use Key::{Breaker, Budget, Deadline, Hedge, Limiter, Name, Profile, Timeout};
        self.catch_panics
            || self.is_once
            || self.context.is_some()
            || self.has_any(&[Timeout, Deadline, Hedge, Profile, Budget, Breaker, Limiter, Name])
    }

    /// The options that are evaluated after an attempt.
    pub(crate) fn hooks(&self) -> impl Iterator<Item = &Written> {
        self.written.iter().filter(|option| option.spec.form != Form::Setting)
    }
}
