//! A throwaway home, and the commands and daemons that run on it.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use howdah_client::Client;
use howdah_common::Role;
use howdah_net::Endpoints;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Long, since a loaded machine must not fail a test. Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

const BINARY: &str = env!("CARGO_BIN_EXE_howdah");
/// Debian's `daemon` account, and its group.
pub const PLAIN_ACCOUNT: u32 = 1;

/// A working folder with a Howdah home inside it.
pub struct Sandbox {
    folder: TempDir,
    /// More variables for every command.
    pub env: Vec<(String, std::ffi::OsString)>,
    /// The words that start every command.
    launcher: Vec<String>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A process that is killed when this is dropped. Its stdout and stderr go to one file.
pub struct Background {
    child: Child,
    log: PathBuf,
}

pub struct Daemon {
    pub process: Background,
    pub endpoints: Endpoints,
    pub token: String,
}

impl Sandbox {
    pub fn new() -> Self {
        howdah_net::use_ring();
        Self {
            folder: tempfile::Builder::new().prefix("howdah-test-").tempdir().unwrap(),
            env: Vec::new(),
            launcher: vec![BINARY.into()],
        }
    }

    pub fn with_settings(toml: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("home/howdah.toml", toml);
        sandbox
    }

    /// Has commands run as [`PLAIN_ACCOUNT`], with these flags of `setpriv`. They run a copy of the
    /// binary in `bin`, since Cargo's may lie in a home that no other account can enter.
    pub fn leave_root(&mut self, flags: &[String]) {
        let copy = self.path("bin/howdah").display().to_string();
        // Not in this process, where another test's fork could keep the file open for writing.
        Output::of(Command::new("install").args(["-D", BINARY, &copy])).expect_code(0);
        let account = format!("--reuid={PLAIN_ACCOUNT} --regid={PLAIN_ACCOUNT} --clear-groups");
        self.launcher = vec!["setpriv".into()];
        self.launcher.extend(account.split(' ').map(String::from));
        self.launcher.extend_from_slice(flags);
        self.launcher.push(copy);
    }

    /// A path in the working folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The test fails if there is no such file.
    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        let Some(text) = self.read_if_there(relative) else { panic!("there is no {relative}") };
        text
    }

    /// For a file that may not have been made yet.
    #[track_caller]
    pub fn read_if_there(&self, relative: &str) -> Option<String> {
        match fs::read_to_string(self.path(relative)) {
            Ok(text) => Some(text),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => panic!("cannot read {relative}: {error}"),
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.launcher[0]);
        for inherited in howdah_net::proxy_variables().chain(["no_proxy", "NO_PROXY"]) {
            command.env_remove(inherited);
        }
        command
            .args(&self.launcher[1..])
            .args(args)
            .current_dir(self.folder.path())
            .env("HOWDAH_HOME", self.home())
            .envs(self.env.clone())
            .stdin(Stdio::null());
        for inherited in ["HOWDAH_TOKEN", "HOWDAH_GATEWAY", "HOWDAH_SCHEDULER"] {
            command.env_remove(inherited);
        }
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).expect_code(0).stdout
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.ok(args)).unwrap()
    }

    /// Shell commands that wait until `at_pause` has acted.
    pub fn pause(&self) -> String {
        format!("touch {0}; while test -e {0}; do sleep 0.02; done", self.path("paused").display())
    }

    /// Does in the middle of `run` what its programs, being confined, cannot.
    pub fn at_pause<T: Send>(&self, act: impl FnOnce(), run: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let running = scope.spawn(run);
            wait_for("the pause", || self.path("paused").exists().then_some(()));
            act();
            std::fs::remove_file(self.path("paused")).unwrap();
            running.join().unwrap()
        })
    }

    pub fn spawn(&self, args: &[&str]) -> Background {
        let log = self.path(&format!("{}.log", uuid::Uuid::new_v4()));
        let file = File::create(&log).unwrap();
        let child =
            self.command(args).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Background { child, log }
    }

    /// Starts `serve`, `gateway` or `scheduler`, with any more arguments, and waits until it is
    /// ready. Listeners that the arguments do not place get free ports.
    pub fn daemon(&self, args: &[&str]) -> Daemon {
        let flags = match args[0] {
            "gateway" => &["--thrift-listen", "--http-listen"][..],
            "scheduler" => &["--web-listen"],
            _ => &["--thrift-listen", "--http-listen", "--web-listen"],
        };
        let free_ports =
            flags.iter().filter(|flag| !args.contains(flag)).flat_map(|flag| [flag, "127.0.0.1:0"]);
        let mut process = self.spawn(&args.iter().copied().chain(free_ports).collect::<Vec<_>>());
        let ready =
            if args[0] == "gateway" { "the gateway is ready" } else { "the scheduler is ready" };
        let endpoints = wait_for("the daemon to start", || {
            assert!(process.is_running(), "the daemon exited:\n{}", process.output());
            process.output().contains(ready).then_some(())?;
            let endpoints: Endpoints =
                serde_json::from_str(&self.read_if_there("home/endpoints.json")?).ok()?;
            let has_own =
                if args[0] == "gateway" { &endpoints.thrift } else { &endpoints.web }.is_some();
            has_own.then_some(endpoints)
        });
        Daemon { process, endpoints, token: self.read("home/token").trim().into() }
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn expect_stderr(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "`{text}` is not in stderr:\n{}", self.stderr);
        self
    }
}

impl Background {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the exit, and returns its status.
    pub fn wait(&mut self) -> Option<i32> {
        wait_for("the process to exit", || self.child.try_wait().unwrap()).code()
    }

    pub fn output(&self) -> String {
        // The log goes with its sandbox, which may be dropped first.
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }
}

/// `kill -9`.
impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- output of process {}:\n{}", self.pid(), self.output());
        }
    }
}

impl Daemon {
    /// A client with the admin's token.
    pub fn client(&self) -> Client {
        Client::new(self.thrift(), &self.token).unwrap()
    }

    pub async fn token_of(&self, user: &str, roles: &[Role]) -> String {
        self.client().create_token(user, roles, None).await.unwrap().secret.unwrap()
    }

    /// A client with a new token of `user`'s.
    pub async fn client_of(&self, user: &str, roles: &[Role]) -> Client {
        self.client().with_token(&self.token_of(user, roles).await)
    }

    pub fn thrift(&self) -> &str {
        self.endpoints.thrift.as_deref().unwrap()
    }

    pub fn http(&self) -> &str {
        self.endpoints.http.as_deref().unwrap()
    }
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Whether a process exists and is no zombie.
#[track_caller]
pub fn is_alive(pid: &str) -> bool {
    assert!(pid.trim().parse::<u32>().is_ok(), "{pid:?} is not a process id");
    let state = Output::of(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

/// A file or folder of this repository.
pub fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A `HOWDAH_TEST_*` variable. A test that is asked for fails without its service.
#[track_caller]
pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        panic!("{variable} is not set; `.ci/run` shows how to start the services")
    })
}

/// The gateway's login to a secured test cluster.
pub fn kerberos_table(keytab: &Path) -> String {
    format!("[kerberos]\nprincipal = 'howdah/localhost@HOWDAH.TEST'\nkeytab = {keytab:?}\n")
}

/// The same for the cluster that the variables name, and nothing if that has no Kerberos.
pub fn cluster_login() -> String {
    let keytab = std::env::var_os("HOWDAH_TEST_KEYTAB");
    keytab.map(|keytab| kerberos_table(keytab.as_ref())).unwrap_or_default()
}

/// That cluster's `hadoop`, `hdfs` or `yarn`, as its superuser.
pub fn cluster_tool(name: &str) -> Command {
    let hadoop = PathBuf::from(required("HOWDAH_TEST_HADOOP_COMMAND"));
    let mut command = Command::new(hadoop.with_file_name(name));
    if let Some(keytab) = std::env::var_os("HOWDAH_TEST_KEYTAB") {
        command.env("KRB5CCNAME", Path::new(&keytab).with_file_name("ticket"));
    }
    command
}

impl Sandbox {
    /// Compiles one of the repository's Java files into `NAME.jar`.
    pub fn build_jar(&self, source: &str, classpath: &str) -> PathBuf {
        let source = repository(source);
        let classes = self.path(&source.file_stem().unwrap().to_string_lossy());
        let jar = classes.with_extension("jar");
        let mut javac = Command::new("javac");
        javac.args(["--release", "17", "-proc:none", "-cp", classpath, "-d"]);
        Output::of(javac.args([&classes, &source])).expect_code(0);
        Output::of(Command::new("jar").arg("cf").arg(&jar).arg("-C").arg(classes).arg("."))
            .expect_code(0);
        jar
    }
}
