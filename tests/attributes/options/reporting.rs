//! `name` and `level`.

use crate::flaky::Flaky;
use retry_runtime::fixed_delay_retry;
use testkit::events::Events;

fn column(events: &Events, field: &str) -> Vec<String> {
    events.json().iter().map(|event| event[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_name_replaces_the_functions_in_events_but_not_in_the_context() {
    #[fixed_delay_retry(1, "0", name = "literal", context = ctx)]
    fn literal(work: &Flaky) -> Result<u32, u32> {
        assert_eq!(ctx.function_name(), "literal");
        work.run()
    }
    #[fixed_delay_retry(1, "0", name = table)]
    fn consumed(work: &Flaky, table: String) -> Result<u32, u32> {
        drop(table);
        work.run()
    }
    #[fixed_delay_retry(1, "0", name = "other", context = ctx)]
    fn own() -> Result<String, ()> {
        Ok(ctx.function_name().to_owned())
    }
    let events = Events::collect(true);
    literal(&Flaky::new(1)).unwrap();
    consumed(&Flaky::always(), "users".into()).unwrap_err();
    consumed(&Flaky::new(1), "orders".into()).unwrap();
    let names = ["literal", "literal", "users", "users", "orders", "orders"];
    assert_eq!(column(&events, "function"), names);
    assert_eq!(own().unwrap(), "own");
}

#[test]
fn a_success_does_not_evaluate_the_name() {
    #[fixed_delay_retry(1, "0", name = format!("get {}", named.run().unwrap()))]
    fn call(work: &Flaky, named: &Flaky) -> Result<u32, u32> {
        work.run()
    }
    let named = Flaky::new(0);
    call(&Flaky::new(0), &named).unwrap();
    assert_eq!(named.runs(), 0);
}

#[test]
fn a_level_lowers_the_events_above_it() {
    macro_rules! levels {
        ($level:literal) => {{
            #[fixed_delay_retry(1, "0", level = $level)]
            fn call(work: &Flaky) -> Result<u32, u32> {
                work.run()
            }
            let events = Events::collect(true);
            let _ = (call(&Flaky::new(1)), call(&Flaky::always()));
            column(&events, "level").join(" ")
        }};
    }
    assert_eq!(levels!("error"), "WARN INFO WARN ERROR");
    assert_eq!(levels!("WARN"), "WARN INFO WARN WARN");
    assert_eq!(levels!("info"), "INFO INFO INFO INFO");
    assert_eq!(levels!("debug"), "DEBUG DEBUG DEBUG DEBUG");
    assert_eq!(levels!("trace"), "TRACE TRACE TRACE TRACE");
    assert_eq!(levels!("off"), "");
}

#[cfg(feature = "metrics")]
#[test]
fn metrics_take_the_name_and_ignore_the_level() {
    #[fixed_delay_retry(0, "0", name = "quiet", level = "off")]
    fn call() -> Result<(), ()> {
        Err(())
    }
    let metrics = testkit::metrics::Metrics::collect();
    call().unwrap_err();
    let labels = "function=quiet module=attributes::options::reporting reason=retries_exhausted";
    assert_eq!(metrics.lines(), [format!("retry_give_ups_total {labels}: 1")]);
}
