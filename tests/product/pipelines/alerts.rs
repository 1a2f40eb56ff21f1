//! Alerts, sent to receivers that the tests run on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{Database, schedules::OFTEN};
use crate::harness::wait_for;

on_both_databases!(
    failure_and_recovery_are_delivered_across_a_restart,
    a_missed_deadline_is_told_while_the_run_goes_on,
);

#[derive(Clone, Default)]
struct Inbox {
    messages: Arc<Mutex<Vec<String>>>,
    refuses: Arc<AtomicBool>,
}

impl Inbox {
    /// Gives the address that it listens on.
    fn listen(&self, converse: fn(&Self, BufReader<TcpStream>) -> std::io::Result<()>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let inbox = self.clone();
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| _ = converse(&inbox, BufReader::new(stream)));
        });
        address
    }

    fn http(&self, mut stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let head = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = head
            .filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())
            .last();
        let mut body = String::new();
        (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let status = if self.refuses.load(Ordering::SeqCst) { 503 } else { 200 };
        self.messages.lock().unwrap().push(format!("{status} {body}"));
        write!(
            stream.get_mut(),
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
        )
    }

    fn smtp(&self, stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let mut replies = stream.get_ref().try_clone()?;
        let mut lines = stream.lines().map_while(Result::ok);
        replies.write_all(b"220 test\r\n")?;
        while let Some(command) = lines.next() {
            if command == "DATA" {
                replies.write_all(b"354 go on\r\n")?;
                let letter: Vec<_> = lines.by_ref().take_while(|line| line != ".").collect();
                self.messages.lock().unwrap().push(letter.join("\n"));
            }
            replies.write_all(b"250 ok\r\n")?;
        }
        Ok(())
    }

    #[track_caller]
    fn wait_for(&self, parts: &[&str]) {
        let matches = |message: &String| parts.iter().all(|part| message.contains(part));
        wait_for(&parts.join(" "), || {
            self.messages.lock().unwrap().iter().any(matches).then_some(())
        });
    }

    fn settings(&self) -> String {
        let http = self.listen(Self::http);
        let smtp = self.listen(Self::smtp);
        format!(
            "[connections.chat]\nurl = 'http://{http}/hook'\n[connections.smtp]\nurl = 'smtp://{smtp}'"
        )
    }
}

fn failure_and_recovery_are_delivered_across_a_restart(database: Database) {
    let inbox = Inbox::default();
    let sandbox = database.sandbox(&inbox.settings());
    let steps = "steps: [{name: a, shell: 'echo no flag >&2; test -e @/flag'}]";
    sandbox.pipeline("p", &format!("alerts: [{{webhook: chta}}]\n{steps}"));
    sandbox.run(&["pipeline", "apply", "p.yaml"]).expect_code(2).expect_stderr("chta");
    sandbox.store(
        "p",
        &format!("alerts: [{{webhook: chat}}, {{email: ops@example.com, on: failure}}]\n{steps}"),
    );
    inbox.refuses.store(true, Ordering::SeqCst);
    let daemon = sandbox.daemon(&["serve"]);
    sandbox.run(&["pipeline", "trigger", "p", "--wait"]).expect_code(1);
    inbox.wait_for(&["To: ops@example.com", "failed", "no flag"]);
    inbox.wait_for(&["503 ", r#""event":"failure""#]);
    drop(daemon);
    inbox.refuses.store(false, Ordering::SeqCst);
    let _daemon = sandbox.daemon(&["serve"]);
    inbox.wait_for(&["200 ", r#""event":"failure""#, r#""pipeline":"p""#]);
    sandbox.run(&["redo", "p"]).expect_code(1);
    sandbox.write("flag", "");
    sandbox.ok(&["redo", "p"]);
    sandbox.ok(&["redo", "p", "--all-steps"]);
    sandbox.ok(&["pipeline", "trigger", "p", "--wait"]);
    std::fs::remove_file(sandbox.path("flag")).unwrap();
    let last = sandbox.run(&["pipeline", "trigger", "p", "--wait", "--json"]).expect_code(1).stdout;
    let last: serde_json::Value = serde_json::from_str(&last).unwrap();
    inbox.wait_for(&["200 ", r#""event":"recovery""#]);
    inbox.wait_for(&["200 ", last["id"].as_str().unwrap()]);
    let messages = inbox.messages.lock().unwrap();
    let count =
        |event| messages.iter().filter(|it| it.starts_with("200 ") && it.contains(event)).count();
    assert_eq!([count(r#""failure""#), count(r#""recovery""#)], [2, 1]);
}

fn a_missed_deadline_is_told_while_the_run_goes_on(database: Database) {
    let inbox = Inbox::default();
    let sandbox = database.sandbox(&inbox.settings());
    let _daemon = sandbox.daemon(&["serve"]);
    let keys =
        format!("schedule: {{{OFTEN}, overlap: skip}}\ndeadline: 1s\nalerts: {{webhook: chat}}");
    sandbox.store("p", &format!("{keys}\nsteps: [{{name: a, wait: {{path: /never}}}}]"));
    inbox.wait_for(&[r#""event":"deadline""#]);
    let first = sandbox.runs("p").remove(0);
    assert_eq!((&first["late"], &first["finished_at"]), (&true.into(), &().into()));
}
