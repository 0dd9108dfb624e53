//! Reads a function's output bindings from its `function.json`, and writes the answer to suit them.

use super::output::Output;
use crate::Error;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::path::Path;

const RETURN: &str = "$return";

/// Each output binding's name, and whether its `dataType` is binary. `None` without a file, as in a
/// test. Then every binding exists, and none is binary.
pub(super) struct Bindings(Option<IndexMap<String, bool>>);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Answer<'a> {
    outputs: IndexMap<String, Box<RawValue>>,
    logs: &'a [String],
    return_value: Box<RawValue>,
}

impl Bindings {
    /// `app` is the folder of `host.json`.
    pub(super) fn read(app: &Path, function: &str) -> Result<Self, Error> {
        let mut entries = std::fs::read_dir(app).into_iter().flatten().flatten();
        let folder = entries.find(|entry| entry.file_name().eq_ignore_ascii_case(function));
        let file = folder.map(|folder| folder.path().join("function.json"));
        let Some(file) = file.filter(|file| file.exists()) else { return Ok(Self(None)) };
        let unreadable = |cause: String| {
            Error::permanent(format_args!("cannot read {}: {cause}", file.display()))
        };
        let bytes = std::fs::read(&file).map_err(|error| unreadable(error.to_string()))?;
        let document: Value = json5::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| unreadable(error.to_string()))?;
        let all = field(&document, "bindings").and_then(Value::as_array).into_iter().flatten();
        let outputs = all.filter_map(|binding| {
            let text = |key| field(binding, key).and_then(Value::as_str);
            let is = |key, word| text(key).is_some_and(|text| text.eq_ignore_ascii_case(word));
            let is_output = is("direction", "out") || is("direction", "inout");
            is_output.then_some((text("name")?.to_owned(), is("dataType", "binary")))
        });
        Ok(Self(Some(outputs.collect())))
    }

    pub(super) fn answer(
        &self,
        outputs: IndexMap<String, Output>,
        logs: &[String],
        returned: Output,
    ) -> Result<Vec<u8>, Error> {
        let write = |name: &str, output: Output| {
            let is_binary = self.0.as_ref().and_then(|all| all.get(name)) == Some(&true);
            output.written(name, !is_binary)
        };
        let outputs =
            outputs.into_iter().map(|(name, output)| write(&name, output).map(|json| (name, json)));
        let return_value = match &self.0 {
            Some(all) if !all.contains_key(RETURN) => {
                unbound(returned, all).map_err(Error::permanent)?
            }
            _ => write(RETURN, returned)?,
        };
        let answer = Answer { outputs: outputs.collect::<Result<_, Error>>()?, logs, return_value };
        serde_json::to_vec(&answer).map_err(Error::permanent)
    }
}

/// A return value that has no binding. The host would put an object's fields in the place of the
/// outputs of the same names, so those fields are left out.
fn unbound(
    returned: Output,
    outputs: &IndexMap<String, bool>,
) -> serde_json::Result<Box<RawValue>> {
    match returned {
        Output::Text(text) => to_raw_value(&text),
        Output::Bytes(bytes) => to_raw_value(&bytes),
        Output::Json(json) => match serde_json::from_str::<IndexMap<String, &RawValue>>(json.get())
        {
            Ok(mut fields) => {
                fields.retain(|name, _| !outputs.contains_key(name));
                to_raw_value(&fields)
            }
            Err(_) => Ok(json),
        },
    }
}

/// The host ignores the case of keys.
fn field<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let mut fields = object.as_object()?.iter();
    fields.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_answer_suits_the_functions_file() {
        let app = tempfile::tempdir().unwrap();
        std::fs::create_dir(app.path().join("Orders")).unwrap();
        let file = "\u{FEFF}{ 'Bindings': [ // as saved on Windows
            { 'name': 'raw', 'direction': 'out', 'DataType': 'Binary' }, { 'name': 'status', 'direction': 'out' },
        ]}";
        std::fs::write(app.path().join("Orders/function.json"), file).unwrap();
        let bindings = Bindings::read(app.path(), "orders").unwrap();
        let answer = |raw: &[u8]| {
            let outputs = [("raw", Output::of(&raw)), ("status", Output::of(&"paid"))];
            let outputs = outputs.map(|(name, output)| (name.to_owned(), output.unwrap()));
            let returned = Output::of(&json!({"id": 7, "status": "open"})).unwrap();
            bindings.answer(outputs.into(), &[], returned)
        };
        assert_eq!(
            serde_json::from_slice::<Value>(&answer(b"paid").unwrap()).unwrap(),
            json!({"Outputs": {"raw": "paid", "status": "cGFpZA=="}, "Logs": [], "ReturnValue": {"id": 7}})
        );
        assert!(answer(b"\xff").unwrap_err().to_string().contains("remove `dataType`"));

        std::fs::write(app.path().join("Orders/function.json"), "{").unwrap();
        assert!(
            Bindings::read(app.path(), "orders")
                .is_err_and(|error| error.to_string().contains("function.json"))
        );
    }
}
