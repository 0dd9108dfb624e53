//! The manual shows the code that is tested here, and it is shorter than the same with backon.

use std::fs;
use std::path::Path;

fn source(folder: &str, recipe: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(root.join(format!("tests/recipes/{folder}/{recipe}.rs"))).unwrap()
}

const COMPARED: [&str; 7] =
    ["batch", "deadline", "download", "endpoints", "generic", "log_in", "reconnect"];

#[test]
fn shows_each_recipe_word_for_word() {
    let page = include_str!("../../docs/recipes.md");
    for recipe in
        COMPARED.into_iter().chain(["answer", "blocking", "body", "handed_back", "resume"])
    {
        let block = format!("```rust\n{}```", source("ours", recipe));
        assert!(page.contains(&block), "{recipe} differs");
    }
}

#[test]
fn each_recipe_is_shorter_than_with_backon() {
    // Characters of code, without imports, comments or white space.
    let length = |source: String| -> usize {
        let lines = source.lines().filter(|line| !line.starts_with("use "));
        let code = lines.filter_map(|line| line.split("//").next());
        code.flat_map(str::split_whitespace).map(str::len).sum()
    };
    for recipe in COMPARED {
        let (ours, theirs) =
            (length(source("ours", recipe)), length(source("with_backon", recipe)));
        println!("{recipe}: {ours} against {theirs}");
        assert!(ours < theirs, "{recipe}");
    }
}
