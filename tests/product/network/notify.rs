//! The `notify` step.

use super::{
    expect_words,
    peers::{hook, mail_host},
};
use crate::harness::{Sandbox, wait_for};

#[test]
fn a_retry_sends_only_to_who_did_not_get_it_and_values_stay_text() {
    let (host, hook) = (mail_host(None), hook(None));
    host.with(|host| host.refused_address = Some("bad@corp.test"));
    let sandbox = Sandbox::with_settings(&format!(
        "[connections.smtp]\nurl = 'smtp://127.0.0.1:{}'\n[connections.chat]\n\
         url = 'http://127.0.0.1:{}/s3cret'\n[scheduler]\nmail_from = 'h@corp.test'",
        host.port, hook.port
    ));
    sandbox.write(
        "p.yaml",
        "name: p
params: {what: x}
steps:
  - name: tell
    notify: {email: [ann@corp.test, bad@corp.test], webhook: chat, subject: 'Of {{ params.what }}', text: Done}",
    );
    let failed = sandbox.run(&["run", "p.yaml", "-p", "what=a\r\nBcc: eve@corp.test"]);
    expect_words(&failed.expect_code(1).stderr, &["bad@corp.test", "550"]);
    host.with(|host| host.refused_address = None);
    sandbox.ok(&["redo", "p"]);

    let letters = host.with(|host| host.letters.clone());
    let envelopes: Vec<_> = letters.iter().map(|(recipients, _)| recipients.join(" ")).collect();
    assert_eq!(envelopes, ["ann@corp.test", "bad@corp.test"]);
    let mut headers = letters[0].1.lines().take_while(|line| !line.is_empty());
    assert!(!headers.any(|line| line.starts_with("Bcc")), "{}", letters[0].1);
    let [post] = &hook.with(|hook| hook.posts.clone())[..] else { panic!("not one post") };
    assert_eq!(post.body["text"], "Done");
    assert!(letters[1].1.contains(post.body["id"].as_str().unwrap()));

    sandbox.ok(&["redo", "p", "--from-step", "tell"]);
    assert_ne!(hook.with(|hook| hook.posts[1].body["id"].clone()), post.body["id"]);
}

#[test]
fn a_message_that_a_crash_cut_off_comes_again_with_its_id_and_a_taken_one_does_not() {
    let (first, second) = (hook(None), hook(None));
    second.with(|hook| hook.answer = Some((503, "")));
    let connection =
        |name, port| format!("[connections.{name}]\nurl = 'http://127.0.0.1:{port}/hook'\n");
    let sandbox =
        Sandbox::with_settings(&(connection("one", first.port) + &connection("two", second.port)));
    sandbox.write(
        "p.yaml",
        "name: p
steps:
  - {name: a, notify: {webhook: one, text: A}}
  - {name: b, notify: {webhook: two, text: B}}",
    );
    let daemon = sandbox.daemon(&["serve"]);
    sandbox.ok(&["pipeline", "apply", "p.yaml"]);
    sandbox.ok(&["pipeline", "trigger", "p"]);
    wait_for("the first try", || second.with(|hook| hook.posts.first().cloned()));
    drop(daemon);
    second.with(|hook| hook.answer = None);
    let _daemon = sandbox.daemon(&["serve"]);
    wait_for("the run", || {
        (sandbox.json(&["status", "p", "--json"])["state"] == "succeeded").then_some(())
    });
    assert_eq!(first.with(|hook| hook.posts.len()), 1);
    let posts = second.with(|hook| hook.posts.clone());
    assert!(posts.len() > 1 && posts.iter().all(|post| post.body["id"] == posts[0].body["id"]));
}

#[test]
fn a_channel_that_is_not_set_up_is_refused_when_the_pipeline_is_stored() {
    let sandbox = Sandbox::new();
    for (to, cause) in [("webhook: chat", "`chat`"), ("email: ann@corp.test", "smtp")] {
        let steps = format!("[{{name: a, shell: 'true'}}, {{name: b, notify: {{{to}, text: x}}}}]");
        sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
        sandbox.run(&["pipeline", "apply", "p.yaml"]).expect_code(2).expect_stderr(cause);
    }
}
