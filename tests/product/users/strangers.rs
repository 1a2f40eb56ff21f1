//! Every route and every kind of job, tried by a user with all the roles on another's things.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use howdah_common::{
    Attributes, Dataset, FileSource, Format, ImportJob, JobFile, Kind, ShellJob, SqlJob,
    StreamingJob, Work,
};
use howdah_thrift::methods;
use serde_json::{Value, json};

use super::{ALL_BUT_ADMIN, outcome, path, sql};
use crate::harness::{Sandbox, repository};

const SECRET: &str = "hush-hush";
const FOLDER: &str = "/user/ann/private";
const FILE: &str = "/user/ann/private/rows";

fn secret_rows() -> Dataset {
    Dataset { path: path(FOLDER), format: Format::Text, columns: Vec::new() }
}

#[tokio::test]
async fn no_thrift_method_reaches_anothers_files_or_jobs() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    let folder = path(FOLDER);
    let file = path(FILE);
    let own = path("/own");
    let copy = path("/copy");
    ann.write_file(&file, SECRET.into(), false).await.unwrap();
    bob.write_file(&own, "x".into(), false).await.unwrap();
    let job = outcome(&ann, sql("SELECT 1")).await.unwrap();
    let open = Attributes { permission: Some(0o777), ..Default::default() };
    let now = std::time::Duration::ZERO;

    let on_files = [
        (methods::GET_FILE_STATUS.name, bob.file_status(&file).await.err()),
        (methods::LIST_FILES.name, bob.list(&folder).await.err()),
        (methods::GLOB_FILES.name, bob.glob("/user/ann/*").await.err()),
        (methods::MAKE_FOLDERS.name, bob.make_folders(&path("/user/ann/new")).await.err()),
        (methods::READ_FILE.name, bob.read_file(&file, 0, 9).await.err()),
        (methods::WRITE_FILE.name, bob.write_file(&file, "x".into(), true).await.err()),
        (methods::APPEND_FILE.name, bob.append_file(&file, "x".into()).await.err()),
        (methods::RENAME_FILE.name, bob.rename(&path("/user/ann"), &copy, false).await.err()),
        (methods::COPY_FILE.name, bob.copy(&file, &copy, false).await.err()),
        (methods::REPLACE_FOLDER.name, bob.replace_folder(&own, &path("/user/ann")).await.err()),
        (methods::DELETE_FILE.name, bob.delete(&path("/user"), true).await.err()),
        (methods::SAFE_DELETE.name, bob.safe_delete(&folder, true).await.err()),
        (methods::SAFE_RENAME.name, bob.safe_rename(&own, &file, true).await.err()),
        (methods::SAFE_COPY.name, bob.safe_copy(&file, &copy, false).await.err()),
        (methods::SAFE_REPLACE.name, bob.safe_replace(&own, &file).await.err()),
        (methods::IDENTIFY_FILES.name, bob.identify(&folder).await.err()),
        (methods::GET_SUMMARY.name, bob.summary(&folder).await.err()),
        (methods::SET_ATTRIBUTES.name, bob.set_attributes(&path("/user/ann"), open).await.err()),
        (methods::FETCH_ROWS.name, bob.fetch_rows(&job.result.data.unwrap(), 0, 1).await.err()),
        (methods::CREATE_TOKEN.name, bob.create_token("ann", &ALL_BUT_ADMIN, None).await.err()),
        (methods::LIST_TOKENS.name, bob.tokens().await.err()),
        (methods::REVOKE_TOKEN.name, bob.revoke_token("any").await.err()),
        (methods::GET_INFO.name, bob.vouching_for("bob").info().await.err()),
    ];
    let on_jobs = [
        (methods::GET_JOB.name, bob.job(&job.id).await.err()),
        (methods::FIND_JOB.name, bob.find_job(&job.request_key, None).await.err()),
        (methods::WAIT_JOB.name, bob.wait(&job.id, None, now).await.err()),
        (methods::READ_JOB_LOG.name, bob.read_log(&job.id, 0, now).await.err()),
        (methods::KILL_JOB.name, bob.kill(&job.id).await.err()),
    ];
    let mut tried = vec!["submitJob", "checkJob", "listJobs", "killJobByKey"];
    tried.extend(["expungeTrash", "getTrashUsage", "makeUserFolder"]);
    assert_eq!(bob.jobs(Default::default()).await.unwrap(), []);
    assert_ne!(bob.kill_by_key(&job.request_key, None).await.unwrap().id, job.id);
    assert_eq!(bob.trash_usage().await.unwrap().folder, path("/user/bob/.Trash"));
    assert_eq!(bob.make_user_folder().await.unwrap().path, path("/tmp/howdah-bob"));
    for (calls, kind) in [(&on_files[..], Kind::PermissionDenied), (&on_jobs, Kind::NotFound)] {
        for (name, error) in calls {
            assert_eq!(error.as_ref().map(|error| error.kind), Some(kind), "{name}: {error:?}");
            tried.push(name);
        }
    }
    let idl = std::fs::read_to_string(repository("thrift/howdah.thrift")).unwrap();
    for name in idl.lines().filter_map(|it| it.split_once("(1: Credentials")?.0.rsplit(' ').next())
    {
        assert!(tried.contains(&name), "{name} is not tried");
    }
    assert_eq!(ann.read_file(&file, 0, 99).await.unwrap(), SECRET.as_bytes());
}

#[tokio::test]
async fn no_http_route_reaches_anothers_files() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    ann.write_file(&path(FILE), SECRET.into(), false).await.unwrap();
    let bob = daemon.token_of("bob", &ALL_BUT_ADMIN).await;
    let rows = serde_json::to_string(&secret_rows()).unwrap();
    let mut requests = vec![("POST", "/rows".to_owned())];
    for (method, query) in [
        ("GET", ""),
        ("HEAD", ""),
        ("GET", "format=tar"),
        ("GET", "format=merged"),
        ("GET", "doas=ann"),
        ("GET", "vouch=true"),
        ("PUT", ""),
        ("PUT", "upload=0123456789abcdef&offset=0&length=999"),
        ("DELETE", "skip_trash=true"),
    ] {
        requests.push((method, format!("/files{FILE}?{query}")));
    }
    for (method, operations) in [
        (
            "GET",
            "OPEN GETFILESTATUS GETFILELINKSTATUS LISTSTATUS LISTSTATUS_BATCH GETCONTENTSUMMARY \
             GETQUOTAUSAGE GETFILECHECKSUM GETFILEBLOCKLOCATIONS CHECKACCESS&fsaction=r--",
        ),
        (
            "PUT",
            "CREATE&overwrite=true&data=true MKDIRS RENAME&destination=/taken SETREPLICATION \
             SETPERMISSION&permission=777 SETOWNER&owner=bob SETTIMES&modificationtime=1",
        ),
        ("POST", "APPEND&data=true TRUNCATE&newlength=0 CONCAT&sources=/user/ann/private/b"),
        ("DELETE", "DELETE&recursive=true"),
    ] {
        let route = |operation| (method, format!("/webhdfs/v1{FILE}?op={operation}"));
        requests.extend(operations.split_whitespace().map(route));
    }
    let http = howdah_client::http_client(false).unwrap();
    for (method, route) in requests {
        let request = http.request(method.parse().unwrap(), format!("{}{route}", daemon.http()));
        let answer = request.bearer_auth(&bob).body(rows.clone()).send().await.unwrap();
        assert_eq!(answer.status(), 403, "{method} {route}");
    }
    assert_eq!(ann.read_file(&path(FILE), 0, 99).await.unwrap(), SECRET.as_bytes());
}

#[tokio::test]
async fn no_kind_of_job_reaches_anothers_files() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let ann = daemon.client_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    ann.write_file(&path(FILE), SECRET.into(), false).await.unwrap();
    bob.write_file(&path("/own/rows"), "x\n".into(), false).await.unwrap();
    let tables = format!(
        "CREATE EXTERNAL TABLE hers (s STRING) LOCATION '{FOLDER}'; \
         CREATE VIEW her_view AS SELECT * FROM hers; CREATE TABLE public AS SELECT 'x' AS s"
    );
    outcome(&ann, sql(&tables)).await.unwrap();

    let statements = [
        "SELECT * FROM hers".into(),
        "SELECT * FROM her_view".into(),
        "INSERT INTO public VALUES ('y')".into(),
        "INSERT OVERWRITE TABLE public SELECT 'y'".into(),
        "TRUNCATE TABLE public".into(),
        "DROP TABLE public".into(),
        format!("CREATE TABLE a (s STRING) LOCATION '{FOLDER}'"),
        format!(
            "CREATE TABLE b (s STRING); ALTER TABLE b SET LOCATION '{FOLDER}'; SELECT * FROM b"
        ),
        format!("CREATE TABLE c (s STRING); LOAD DATA INPATH '{FILE}' INTO TABLE c"),
        format!(
            "CREATE TABLE d (s STRING) PARTITIONED BY (p INT); \
             ALTER TABLE d ADD PARTITION (p=1) LOCATION '{FOLDER}'; SELECT * FROM d"
        ),
        format!("INSERT OVERWRITE DIRECTORY '{FOLDER}' SELECT 1"),
    ];
    let her_file = || vec![JobFile { name: "f".into(), source: FileSource::Store(path(FILE)) }];
    let in_her_home = || Some(path("/user/ann/new"));
    let copying = StreamingJob {
        inputs: vec!["/own".into()],
        mapper: Some("cat".into()),
        ..Default::default()
    };
    let query = SqlJob { script: "SELECT 1".into(), ..Default::default() };
    let import = |source, output| {
        let (columns, options) = Default::default();
        Work::Import(ImportJob {
            source: path(source),
            format: Format::Text,
            columns,
            options,
            output,
        })
    };
    let others = [
        Work::Sql(SqlJob { tables: [("t".into(), secret_rows())].into(), ..query.clone() }),
        Work::Sql(SqlJob { output: in_her_home(), ..query }),
        import(FOLDER, None),
        import("/own", in_her_home()),
        Work::Streaming(StreamingJob { inputs: vec![FOLDER.into()], ..copying.clone() }),
        Work::Streaming(StreamingJob { tables: vec![secret_rows()], ..copying.clone() }),
        Work::Streaming(StreamingJob { files: her_file(), ..copying.clone() }),
        Work::Streaming(StreamingJob { archives: her_file(), ..copying.clone() }),
        Work::Streaming(StreamingJob { output: in_her_home(), ..copying }),
        Work::Shell(ShellJob { script: "cat f".into(), files: her_file(), ..Default::default() }),
    ];
    for work in statements.iter().map(|script| sql(script)).chain(others) {
        let error = outcome(&bob, work.clone()).await.err();
        assert_eq!(
            error.as_ref().map(|it| it.kind),
            Some(Kind::PermissionDenied),
            "{work:?}: {error:?}"
        );
    }
    assert_eq!(sandbox.ok(&["sql", "-e", "SELECT * FROM hers, public"]), format!("{SECRET}\tx\n"));
}

#[tokio::test]
async fn a_published_file_that_is_made_private_stays_so_with_its_versions() {
    let exports = "[connections.out]\nurl = 'file://EXPORTS'";
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/howdah.toml",
        exports.replace("EXPORTS", &sandbox.path("out").to_string_lossy()),
    );
    let daemon = sandbox.daemon(&["serve"]);
    let ann = daemon.token_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.client_of("bob", &ALL_BUT_ADMIN).await;
    let as_ann = |args: &[&str]| sandbox.run_as(&daemon, &ann, args).expect_code(0);
    let sinks = "[{ file: { name: r, path: /out/r.csv } }, { file: { name: l, path: /l.csv, connection: out } }]";
    let steps = format!(
        "[{{ name: a, sql: SELECT 1 AS k }}, {{ name: b, publish: {{ data: a, to: {sinks} }} }}]"
    );
    sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
    as_ann(&["run", "p.yaml"]);
    let [live, kept] = ["/out/r.csv", "/out/.howdah/r.csv/v1"].map(path);
    bob.read_file(&kept, 0, 9).await.unwrap();

    let mode = |name: &str| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777;
    std::fs::set_permissions(sandbox.path("out/l.csv"), Permissions::from_mode(0o640)).unwrap();
    for command in [
        &["fs", "chmod", "600", "/out/r.csv"][..],
        &["run", "p.yaml"],
        &["result", "rollback", "r"],
    ] {
        as_ann(command);
        for file in [&live, &kept] {
            assert_eq!(bob.read_file(file, 0, 9).await.unwrap_err().kind, Kind::PermissionDenied);
        }
    }
    assert_eq!([mode("out/l.csv"), mode("out/.howdah/l.csv")], [0o640, 0o750]);
}

#[tokio::test]
async fn no_route_of_the_scheduler_shows_or_steers_anothers_things() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["serve"]);
    let ann = daemon.token_of("ann", &ALL_BUT_ADMIN).await;
    let bob = daemon.token_of("bob", &ALL_BUT_ADMIN).await;
    let steps = format!(
        "- {{ name: a, sql: \"SELECT '{SECRET}' AS k\" }}\n\
         - {{ name: v, verify: {{ data: a, not_null: [k] }} }}\n\
         - {{ name: p, publish: {{ data: a, to: [{{ kv: {{ name: hers, key: k }} }}] }} }}"
    );
    sandbox.write("p.yaml", format!("name: hers\nschedule: 0 0 1 1 *\nsteps:\n{steps}"));
    sandbox.write("rows", SECRET);
    let as_ann = |args: &[&str]| sandbox.run_as(&daemon, &ann, args).expect_code(0).stdout;
    as_ann(&["fs", "put", "rows", FILE]);
    as_ann(&["pipeline", "apply", "p.yaml"]);
    as_ann(&["pipeline", "trigger", "hers", "--wait"]);
    let before = sandbox.json(&["status", "hers", "--json"]);
    let job = sandbox.json(&["job", "list", "--json"])[0]["id"].as_str().unwrap().to_owned();

    let http = howdah_client::http_client(false).unwrap();
    let web = daemon.endpoints.web.clone().unwrap();
    let document = http.get(format!("{web}/api/openapi.json")).send().await.unwrap();
    let document: Value = document.json().await.unwrap();
    for (route, methods) in document["paths"].as_object().unwrap() {
        let body = match route.rsplit('/').next().unwrap() {
            "backfill" => json!({ "from": "2024-01-01", "to": "2024-01-01" }),
            "redo" if route.contains("{name}") => {
                json!({ "from": "2024-01-01", "to": "2024-01-01" })
            }
            "mark" => json!({ "state": "skipped" }),
            "force" => json!({ "reason": "why not" }),
            "transfer" => json!({ "pipeline": "hers" }),
            "pipelines" => {
                json!({ "bundle": { "source": sandbox.read("p.yaml") }, "publish": true })
            }
            _ => json!({}),
        };
        let named = route.replace("{name}", "hers").replace("{id}", &job).replace("{step}", "a");
        let named = named.replace("{run}", before["id"].as_str().unwrap()).replace("{number}", "1");
        let query = match route.rsplit('/').next().unwrap() {
            "row" => format!("?key={SECRET}"),
            "search" => "?q=hush".into(),
            "checks" => "?pipeline=hers".into(),
            _ if route.contains("/files") => format!("?path={FILE}"),
            _ => String::new(),
        };
        for method in methods.as_object().unwrap().keys() {
            if method == "post" && route == "/api/v1/runs" {
                continue;
            }
            let request = http
                .request(method.to_uppercase().parse().unwrap(), format!("{web}{named}{query}"));
            let request = if method == "get" { request } else { request.json(&body) };
            let mut answer = request.bearer_auth(&bob).send().await.unwrap();
            let status = answer.status().as_u16();
            let is_aimed = *route != named
                || !query.is_empty() && !route.ends_with("/checks")
                || body.get("bundle").is_some() && method == "post";
            if is_aimed {
                assert!([403, 404].contains(&status), "{method} {route} gave {status}");
            } else if method == "get" {
                let first = tokio::time::timeout(std::time::Duration::from_secs(1), answer.chunk());
                let text = first.await.ok().and_then(Result::unwrap).unwrap_or_default();
                let text = String::from_utf8_lossy(&text);
                assert!(
                    status == 200 && !text.contains("hers\"") && !text.contains("\"ann\""),
                    "{route}: {text}"
                );
            }
        }
    }
    // A file of the same name is his own to run, but her result is not his to publish.
    sandbox.run_as(&daemon, &bob, &["run", "p.yaml"]).expect_code(1).expect_stderr("another user");
    assert_eq!(sandbox.json(&["status", before["id"].as_str().unwrap(), "--json"]), before);
    assert_eq!(sandbox.json(&["result", "get", "hers", SECRET])["k"], SECRET);
}
