//! Prints the public surface in a crate's rustdoc JSON. `scripts/check-api` uses it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args().nth(1).ok_or("name a file of rustdoc's JSON")?;
    print!("{}", public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?);
    Ok(())
}
