//! Which bodies the macro refuses, and their harmless neighbours. `tests/ui` has the wording.

use crate::expand;
use crate::model::attribute::Strategy;

fn expansion(options: &str, item: &str) -> String {
    let arguments = format!(r#"4, "1s", {options}"#).parse().unwrap();
    expand::attribute(Strategy::Fixed, &arguments, &item.parse().unwrap()).to_string()
}

/// Each case is the parameters of an `async fn`, ` => `, and its body.
fn check(options: &str, sign: &str, refused: &[&str], accepted: &[&str]) {
    let expand = |case: &str| {
        let (parameters, body) = case.split_once(" => ").unwrap();
        let generics = "<R: Read, S, T>";
        let item = format!("async fn f{generics}({parameters}) -> O where S: Stream {{ {body} }}");
        expansion(options, &item)
    };
    let missed: Vec<_> = refused.iter().filter(|case| !expand(case).contains(sign)).collect();
    let is_refused = |code: String| code.contains(sign) || code.contains("compile_error");
    let wronged: Vec<_> = accepted.iter().filter(|case| is_refused(expand(case))).collect();
    assert!(missed.is_empty() && wronged.is_empty(), "missed {missed:#?}, refused {wronged:#?}");
}

#[test]
fn what_a_failed_attempt_advances() {
    let refused = [
        "a: &mut impl Read => a.read_to_end(b)",
        "a: &mut R => send(a)",
        "a: &mut (dyn io::Write + Send) => write!(a, \"x\")",
        "a: &mut (impl AsyncWriteExt + Unpin) => a.write_all(b).await",
        "a: &mut Box<dyn Iterator<Item = u8>> => for b in a {}",
        "mut a: Pin<&mut S> => a.next().await",
        "a: &mut BoxStream<'_, u8> => a.next().await",
        "a: &mut BufReader<R> => a.lines()",
        "a: &mut BufWriter<File> => a.write_all(b)",
        "a: &mut smol::net::TcpStream => a.write_all(b).await",
        "a: Option<&mut dyn BufRead> => send(a)",
        "a: Arc<Mutex<dyn Read>> => a.lock().unwrap().read(b)",
        "a: &mut R, b: &mut dyn io::Write => a.rewind()?; io::copy(a, b)",
    ];
    let accepted = [
        "a: &[u8] => send(a)",
        "mut a: &[u8] => a.read_to_end(b)",
        "a: &mut R => a.rewind()?; send(a)",
        "a: &mut R => Seek::rewind(a)?; send(a)",
        "a: &mut R => let mut b = BufReader::new(a); b.seek(START)?; send(b)",
        "a: &mut R => Ok(())",
        "a: &R => send(a)",
        "a: &mut (impl Iterator + Clone) => send(a.clone())",
        "a: impl Iterator + Clone => send(a)",
        "a: impl Fn() -> Box<dyn Read> => send(a())",
        "a: &mut impl FnMut() -> R => send(a())",
        "a: &mut Client<R> => a.query()",
        "a: &mut Vec<u8> => a.write_all(b)",
    ];
    check("", "where the failed attempt left it", &refused, &accepted);
    check("keep(a)", "compile_error", &[], &refused[..12]);
    check("on_retry = |_| a.rewind().unwrap()", "compile_error", &[], &refused[..2]);
}

#[test]
fn rustc_is_asked_about_a_file_that_is_read_or_written() {
    let asked = [
        "mut a: &File => a.read_to_end(b)",
        "a: &File => (&*a).write_all(b)",
        "a: &File => io::copy(&mut &*a, b)",
        "a: &File => let mut b = a; b.read(c)",
        "a: &File => let mut b: &File = a; b.read(c)",
        "a: &File => { a }.read(c)",
        "a: &File => BufReader::new(a).lines()",
        "a: &File => serde_json::from_reader(a)",
        "a: &File => request.body(a.try_clone()?)",
        "a: Arc<File> => writeln!(&*a)",
        "a: &Mutex<File> => a.lock().unwrap().write_all(b)",
        "a: &mut File => send(a)",
    ];
    let others = [
        "mut a: File => a.read(b)",
        "a: &File => a.sync_all()",
        "a: &File => a.lock()?; flock(a)",
        "a: &File => a.read_exact_at(b, 0)",
        "a: &File => write_log(a.metadata()?.len())",
        "a: &mut File => a.set_len(0)?; a.stream_position()",
        "mut a: &File => a.seek(START)?; a.read_to_end(b)",
    ];
    check("", "retry_file", &asked, &others);
}

#[test]
fn rustc_is_asked_about_all_else_that_the_body_can_change_for_good() {
    let asked = [
        "a: &mut &[u8] => send(a)",
        "a: &mut Alias => send(a)",
        "a: &mut T => send(a)",
        "a: &mut Take<impl Read> => send(a)",
        "a: Option<&mut Alias> => send(a)",
        "a: Arc<Mutex<Alias>> => a.lock().unwrap().read(b)",
        "a: &mut MutexGuard<'_, Alias> => a.read(b)",
        "a: Alias<'_> => a.read(b)",
        "a: &mut Alias => a.seek(SeekFrom::End(0))?; a.write_all(b)",
        "a: &mut Alias => a.seek(SeekFrom::Current(1))?; a.read(b)",
        "a: &mut Alias => a.read_to_end(b)?; send(b)?; a.rewind()",
    ];
    let others = [
        "a: &Alias => send(a)",
        "a: Alias => send(a)",
        "a: &mut Alias => a.len()",
        "a: &mut Alias => a.push_back(1); a.set_nodelay(true); show(a.start)",
        "a: &mut Alias => a.seek(SeekFrom::End(-22))?; a.read(b)",
        "a: &mut Alias => a.seek(SeekFrom::End(0))?; a.seek(SeekFrom::Start(0))?; a.write_all(b)",
        "a: &Mutex<Option<TcpStream>> => *a.lock().await = Some(connect().await?)",
        "a: &mut Option<Alias> => *a = Some(open()?); send(a)",
        "a: &mut Alias => a.rewind()?; send(a)",
        "&mut self => self.read(b)",
    ];
    check("", "retry_position", &asked, &others);
    check("keep(a)", "retry_position", &[], &asked);
}

#[test]
fn a_transaction_of_the_callers() {
    let refused = ["a: &mut Transaction<'_, Pg> => run(a)", "a: &Transaction<'_> => a.execute()"];
    let accepted = ["a: &Transaction => send(a)", "a: &mut Transaction<'_> => run(a.savepoint()?)"];
    check("", "a transaction that has failed", &refused, &accepted);
}

#[test]
fn a_loop_that_starts_again_beside_what_stays() {
    let refused = [
        "mut a: u32, b: &mut Vec<u32> => loop { b.push(a); a += 1; }",
        "mut a: u32, b: &mut Vec<u32> => loop { for c in page(a) { b.push(c) } a = next(); }",
        "&mut self, mut a: Vec<u8> => while let Some(c) = a.pop() { self.sent.push(c) }",
        "&mut self, mut a: Page => loop { self.store(&a); a.turn(); }",
        "mut a: IntoIter<u8>, b: &mut Vec<u8> => for c in a.by_ref() { b.push(c) }",
        "mut a: Page, b: &mut u32 => loop { *b += 1; a.number += 1; }",
        "mut a: &[u8], b: &mut Socket => loop { let c = send(b, a)?; a = &a[c..]; }",
        "mut a: u32, b: &mut String => loop { select! { _ = tick() => a += 1, } write!(b, \"\"); }",
        "mut a: u32, b: &mut Vec<u32> => items.for_each(|c| { a += 1; b.push(c) })",
    ];
    let accepted = [
        "&mut self, mut a: Request => a.sign(); self.send(a)",
        "&mut self, mut a: Request => a.sign(); for b in HOSTS { self.send(b, a.url()) }",
        "&mut self, mut a: Request => for b in &self.headers { a.push(b) } self.send(a)",
        "&mut self, mut a: Request => for b in ALL { a.push(b) } for c in HOSTS { self.send(c) }",
        "&self, mut a: u32 => let mut b = vec![]; loop { b.push(self.page(a)); a += 1; }",
        "mut a: u32, b: &mut Vec<u32> => a += 1; loop { b.push(a) }",
        "mut a: u32, b: &mut Vec<u32> => while a < b.len() { a += 1 } b.push(a)",
        "mut a: u32, b: &mut Vec<u32> => a += 1; for mut a in 0..a { a += 1; b.push(a) }",
        "mut a: &mut [u8] => loop { a[0] = 1; a = &mut a[1..]; }",
    ];
    check("", "or `restore(a)`", &refused, &accepted);
    check("keep(a)", "compile_error", &[], &refused);
    check("restore(a)", "compile_error", &[], &refused);
    let beside_kept = "mut a: u32, mut b: Vec<u32> => loop { b.push(a); a += 1; }";
    check("keep(b)", "or `restore(a)`", &[beside_kept], &[]);
}

#[test]
fn a_change_that_keep_cannot_save() {
    let refused = [
        "mut a: u64 => async move { a += 1 }.await",
        "mut a: u64 => run(move || step(&mut a))",
        "mut a: Position => async move { a.line += 1 }.await",
        "mut a: Position => async move { a.step() }.await",
        "a: u64 => wrap(async move { let mut a = a; let __ret: O = { a += 1 }; __ret }).await",
    ];
    let accepted = [
        "mut a: u64 => async { a += 1 }.await",
        "mut a: u64 => a += 1; spawn(async move { send(a.pow(2)) }).await",
        "mut a: Position => a.step(); spawn(async move { a.line() }).await",
        "mut a: u64 => a += 1; run(move |mut a: u8| a += 1)",
        "a: &mut u64 => async move { *a += 1 }.await",
    ];
    check("keep(a)", "cannot save this change", &refused, &accepted);
}

#[test]
fn what_needs_the_last_clone() {
    let refused = [
        "a: Sender<u8>, b: Receiver<u8> => drop(a); while let Some(c) = b.recv().await {}",
        "a: SyncSender<u8>, b: &Worker => std::mem::drop(a); b.join()",
        "a: Sender<u8>, b: &Receiver<u8> => spawn(move || a.send(1)); b.iter().sum()",
        "a: Sender<u8>, b: &mut Receiver<u8> => produce(a); for c in b {}",
        "mut a: Option<Sender<u8>> => a.take(); done().await",
        "State(a): State<Sender<u8>> => drop(a); done().await",
        "a: Arc<T> => Arc::try_unwrap(a)",
        "a: Rc<T> => std::rc::Rc::into_inner(a)",
        "mut a: Arc<T> => Arc::get_mut(&mut a)",
        "self: Arc<Self> => Arc::try_unwrap(self)",
        "a: Handle => Arc::try_unwrap(a.inner)",
    ];
    let accepted = [
        "a: String => drop(a); done().await",
        "a: Sender<u8> => a.send(1).await; drop(a); info!(\"sent\"); Ok(())",
        "a: Sender<u8> => spawn(async move { a.send(1).await; drop(a); }).await",
        "a: Sender<u8>, b: &Receiver<u8> => ask(a); b.recv()",
        "a: Sender<u8>, b: &Receiver<u8> => for c in b { a.send(c) }",
        "a: Sender<u8> => let a = a.clone(); drop(a); done().await",
        "a: Arc<T> => Arc::unwrap_or_clone(a)",
        "a: Arc<T> => let b = Arc::new(a); Arc::try_unwrap(b)",
        "a: &mut Arc<T> => Arc::get_mut(a)",
    ];
    check("", "a spare clone", &refused, &accepted);
}

#[test]
fn a_block_marks_each_function_that_could_promise_a_result() {
    let is_marked = |output: &str| {
        let block = format!("impl C {{ async fn f() -> O {{}} fn g() -> {output} {{ h() }} }}");
        expansion("", &block).matches("inherit").count() == 2
    };
    for output in ["impl Future<Output = O> + Send", "Pin<Box<dyn Future<Output = O>>>"] {
        assert!(is_marked(output), "{output}");
    }
    assert!(["BoxFuture<'_, O>", "Self::Future", "ApiFuture<()>"].into_iter().all(is_marked));
    for output in ["O", "impl Future<Output = ()>", "BoxFuture<'_, bool>", "impl Stream<Item = O>"]
    {
        assert!(!is_marked(output), "{output}");
    }
}
