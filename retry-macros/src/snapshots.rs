//! Pins whole expansions. Each file in `snapshots/` has the code as written, a line of dashes, and
//! what it becomes. After a change, run `UPDATE_EXPECT=1 cargo test -p retry-macros` and read the diff.

use crate::expand;
use crate::model::attribute::Strategy;
use quote::{ToTokens, quote};
use std::fs;
use syn::{Attribute, File, Item, Meta};

const DASHES: &str = "// ---- becomes ----\n";

/// Expands the first attribute, or a call of `retrying!`.
fn expansion(written: &str) -> File {
    let take = |attributes: &mut Vec<Attribute>| match attributes.remove(0).meta {
        Meta::List(list) if list.path.is_ident("retry") => (Strategy::Policy, list.tokens),
        Meta::List(list) if list.path.is_ident("fixed_delay_retry") => {
            (Strategy::Fixed, list.tokens)
        }
        other => (Strategy::Exponential, other.require_list().unwrap().tokens.clone()),
    };
    let mut item: Item = syn::parse_str(written).unwrap();
    let (strategy, arguments) = match &mut item {
        Item::Fn(function) => take(&mut function.attrs),
        Item::Impl(block) => take(&mut block.attrs),
        Item::Macro(call) => {
            let expression = expand::retrying(call.mac.tokens.clone());
            return syn::parse2(quote!(fn around() { #expression })).unwrap();
        }
        _ => panic!("a snapshot starts with a function, a block or `retrying!`"),
    };
    syn::parse2(expand::attribute(strategy, &arguments, &item.to_token_stream())).unwrap()
}

/// The code with short paths. `tested!` poses as a function meanwhile, so that its code is laid out too.
fn readable(file: &File) -> String {
    let short = [
        (":: retry_runtime :: __private", "rt"),
        (":: retry_runtime ::", ""),
        (":: core :: option :: Option ::", ""),
        (":: core :: result :: Result ::", ""),
        (":: core ::", ""),
        ("tested !", "tested_"),
    ];
    let code = file.to_token_stream().to_string();
    let code = short.iter().fold(code, |code, (long, short)| code.replace(long, short));
    prettyplease::unparse(&syn::parse_str(&code).unwrap()).replace("tested_", "tested!")
}

#[test]
fn the_expansions_are_the_pinned_ones() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots")).unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let pinned = fs::read_to_string(&path).unwrap();
        let written = pinned.split(DASHES).next().unwrap();
        let real = format!("{written}{DASHES}{}", readable(&expansion(written)));
        expect_test::expect_file![path].assert_eq(&real);
    }
}
