use retry_runtime::Classify;

#[derive(Classify)]
enum Unmarked {
    #[classify(permanent)]
    Marked,
    Forgotten,
}

#[derive(Classify)]
#[classify(permament)]
struct Misspelt;

#[derive(Classify)]
#[classify]
struct Bare;

#[derive(Classify)]
#[classify()]
struct Empty;

#[derive(Classify)]
#[classify(permanent, transient)]
struct Twice;

#[derive(Classify)]
enum FieldAndVariant {
    #[classify(permanent)]
    Both(#[classify(retry_after)] std::time::Duration),
}

#[derive(Classify)]
#[classify(transparent)]
struct TwoFields(u8, u8);

#[derive(Classify)]
#[classify(with)]
struct NoFunction(u8);

#[derive(Classify)]
union Union {
    field: u8,
}

#[derive(Classify)]
#[classify(retryable)]
struct OtherWord;

#[derive(Classify)]
#[classify(by)]
struct NoWholeFunction;

#[derive(Classify)]
struct WholeOnAField(#[classify(by = class)] u8);

#[derive(Classify)]
#[classify(with = class)]
struct FieldOnAWhole(u8, u8);

fn still_implemented() {
    let _ = Misspelt.classify();
}

fn main() {}
