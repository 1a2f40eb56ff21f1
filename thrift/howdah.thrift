/**
 * Howdah's gateway: files and jobs, on one machine or on Hadoop.
 *
 * One port takes the binary and compact protocols, framed or not. A message may have 16 MiB, and
 * a list or map 100,000 entries; move large files over HTTP. Paths are absolute, with `/` between
 * their parts. Times are milliseconds since 1970, UTC.
 *
 * Later versions only add methods, optional fields, enum values and error kinds.
 */

namespace java howdah.thrift
namespace py howdah

struct Credentials {
  /** From `howdah token create`, or the file `token` in the gateway's home. */
  1: required string token
  /** A user to act for. Only an admin's token may. */
  2: optional string act_as
  /** The most that the call may use. It gets those of these roles that it would have had. */
  3: optional list<string> roles
  /**
   * Has `read`, `write` and `jobs` whatever the user's own tokens allow, to watch, stop and clear up
   * their work. Only an admin's token may.
   */
  4: optional bool vouch
}

/** What went wrong. Every exception holds one, and so does a job that did not succeed. */
struct Fault {
  /** For programs. Each exception lists its kinds; a job's may also be `job_failed`. */
  1: required string kind
  2: required string message
  /** The next step, when the remedy is known. */
  3: optional string hint
  /** Evidence, such as the end of a failed task's stderr. */
  4: optional string details
}

/** Kinds: `unauthenticated`, `permission_denied`. */
exception AccessDenied { 1: required Fault fault }

/** Kind: `not_found`. */
exception NotFound { 1: required Fault fault }

/** Kinds: `already_exists`, `not_empty`, `not_a_directory`, `is_a_directory`, `conflict`. */
exception Conflict { 1: required Fault fault }

/** Kinds: `invalid_argument`, `unsupported`, `limit_exceeded`. */
exception InvalidRequest { 1: required Fault fault }

/**
 * Kinds: `unavailable` (try again later), `timed_out`, `no_space`, `cancelled`, `internal`, and
 * `outcome_unknown` (the work may have happened, so do not repeat it blindly).
 */
exception ServiceFailure { 1: required Fault fault }

struct Empty {}

struct Mount {
  1: required string path
  2: required list<string> uris
}

struct Info {
  1: required string version
  /** Names the job registry. It changes only when the gateway's job history is lost. */
  2: required string registry_id
  /** Whom the credentials stand for. */
  3: required string user
  /** Any of `read`, `write`, `jobs`, `exec` and `admin`. */
  4: required list<string> roles
  /** The port of the HTTP listener, on the host of this one. */
  5: required i32 http_port
  /** The store's root, as in `hdfs://main/` or `file:///srv/howdah/files/`. */
  6: required string store_uri
  /** The engines that are configured to run on a cluster. */
  7: required list<string> cluster_engines
  /** The store's mount points, each with the URIs of the folder that it shows. */
  8: optional list<Mount> mounts
}

// Files

struct FileStatus {
  1: required string path
  2: required bool is_folder
  3: required i64 length
  4: required i64 modified_ms
  5: required i64 accessed_ms
  6: required string owner
  7: required string group
  /** Mode bits: 420 is `rw-r--r--`. */
  8: required i32 permission
  9: required i32 replication
  10: required i64 block_size
  /** The inode number. */
  11: required i64 id
}

struct PathRequest { 1: required string path }

struct ListFilesRequest {
  1: required string path
  /** The last name of the page before. */
  2: optional string start_after
  /** 1,000 by default, 10,000 at most. */
  3: optional i32 limit
}

struct Listing {
  /** In byte order of their names. */
  1: required list<FileStatus> entries
  /** How many entries follow this page. */
  2: required i64 remaining
}

struct ReadFileRequest {
  1: required string path
  2: optional i64 offset
  /** 8 MiB by default, and at most. */
  3: optional i32 length
}

struct FileChunk {
  1: required binary data
  2: required bool end_of_file
}

struct WriteFileRequest {
  1: required string path
  2: required binary data
  3: optional bool overwrite
}

struct AppendFileRequest {
  1: required string path
  2: required binary data
}

struct MoveRequest {
  1: required string source
  /** The new name itself, not a folder to put it in. */
  2: required string target
  3: optional bool overwrite
}

struct DeleteRequest {
  1: required string path
  2: optional bool recursive
}

struct Deleted { 1: required bool existed }

struct SafeDeleteRequest {
  1: required string path
  2: optional bool recursive
  3: optional bool skip_trash
}

struct SafelyDeleted {
  1: required bool existed
  /** Where it now lies, unless it was deleted for good. */
  2: optional string trashed_to
}

struct ExpungeRequest {
  /** Deletes all that the trash holds, and not only what has expired. */
  1: optional bool immediate
}

struct TrashUsage {
  1: required string folder
  2: required i64 space_used
  /** What is left on the store's disk, where that is known. */
  3: optional i64 free_bytes
  /** The caller's trash in other mounts and in encryption zones, which `space_used` includes. */
  4: optional list<string> other_folders
}

struct Identity { 1: required string digest }

struct Summary {
  1: required i64 files
  /** Counts the folder itself. */
  2: required i64 folders
  3: required i64 length
  /** The length with every replica counted. */
  4: required i64 space_used
}

/** What is left out stays as it is. */
struct SetAttributesRequest {
  1: required string path
  2: optional i32 permission
  3: optional string owner
  4: optional string group
  5: optional i32 replication
  6: optional i64 modified_ms
  7: optional i64 accessed_ms
  /** A path whose mode, group and owner it first takes, as far as that opens it to no more users. */
  8: optional string rights_of
}

// Data

enum Format {
  /** Lines, read as one column named `line`. */
  TEXT = 1
  /** Tab-separated, with no header, and a backslash and `N` for NULL. */
  TSV = 2
  /** RFC 4180, with a header. */
  CSV = 3
  /** JSON objects: one on each line, or all in one array. */
  JSONL = 4
  PARQUET = 5
  ORC = 6
  /** A sheet of an Excel workbook. */
  XLSX = 7
  /** Whatever the files' first bytes and suffixes say. No result has this format. */
  AUTO = 8
}

struct Column {
  1: required string name
  /** In Hive's spelling, such as `bigint` or `decimal(12,2)`. */
  2: required string column_type
}

/** A file, or a folder of files, that can be read as rows. */
struct Dataset {
  1: required string path
  2: required Format format
  /** May be left out where the files name their own columns. */
  3: optional list<Column> columns
}

struct FetchRowsRequest {
  /** For a job's result, its status's `data`. */
  1: required Dataset data
  /** Rows to pass over. They are still read, so take a large result over HTTP. */
  2: optional i64 offset
  /** 1,000 by default, 100,000 at most. A page also ends at 8 MiB. */
  3: optional i32 limit
}

/** A value as Hive prints it. NULL has no text. */
struct Cell { 1: optional string text }

struct RowPage {
  1: required list<Column> columns
  2: required list<list<Cell>> rows
  3: required bool has_more
}

// Jobs

/** A file for the job's working folder. Give either `content` or `path`. */
struct JobFile {
  /** Its name there, with no `/`. */
  1: required string name
  2: optional binary content
  /** A file in the store. */
  3: optional string path
}

/**
 * A Hadoop Streaming job. An option with no field here is a property, as in Hadoop: the number of
 * reducers is `mapreduce.job.reduces`.
 */
struct StreamingJob {
  /** Store paths, with Hadoop's globs. */
  1: optional list<string> inputs
  /** More input, which the mapper gets as tab-separated lines. */
  2: optional list<Dataset> tables
  /** Must not exist. By default a fresh folder. */
  3: optional string output
  /** The output's columns, which make the result a table. */
  4: optional list<Column> columns
  5: optional string mapper
  6: optional string reducer
  7: optional string combiner
  8: optional string partitioner
  9: optional string input_format
  10: optional string output_format
  11: optional map<string, string> properties
  12: optional map<string, string> env
  13: optional list<JobFile> files
  14: optional list<JobFile> archives
  15: optional list<JobFile> libjars
}

/** A Java program that submits its own jobs, as with `hadoop jar`. It needs a cluster. */
struct JarJob {
  1: required JobFile jar
  2: optional string main_class
  3: optional list<string> arguments
  4: optional map<string, string> properties
  5: optional map<string, string> env
  6: optional list<JobFile> files
  7: optional list<JobFile> archives
  8: optional list<JobFile> libjars
  /** What the program leaves behind, if it is to be the job's result. */
  9: optional Dataset result
}

/** HiveQL statements, run in one session. The last one's rows are the result. */
struct SqlJob {
  1: required string script
  /** Tables that only this script sees, by name. */
  2: optional map<string, Dataset> tables
  /** Values for `hivevar` variables. */
  3: optional map<string, string> variables
  /** Where the result goes, as Parquet. By default a fresh folder. */
  4: optional string output
}

/** A script for `sh -e`, run on the gateway's machine in a fresh folder that holds `files`. */
struct ShellJob {
  1: required string script
  2: optional map<string, string> env
  3: optional list<JobFile> files
  /** With any, what the script prints is its result: tab-separated rows of these columns. */
  4: optional list<Column> columns
  /** Where those rows go. Must not exist. By default a fresh folder. */
  5: optional string output
}

/** Where Spark's driver runs on YARN: in a container, or on the gateway's machine. */
enum DeployMode {
  CLUSTER = 1
  CLIENT = 2
}

/** A run of `spark-submit`: on YARN, or in local mode. It needs either `app` or `sql`. */
struct SparkJob {
  /** A jar, or a file whose name ends in `.py`. */
  1: optional JobFile app
  2: optional string main_class
  3: optional list<string> arguments
  /** Statements of Spark SQL. The last one's rows are the result. */
  4: optional string sql
  /** Tables that only `sql` sees, by name. */
  5: optional map<string, Dataset> tables
  /** Where the result of `sql` goes, as Parquet. Must not exist. By default a fresh folder. */
  6: optional string output
  /** As with `--conf`. The queue is `spark.yarn.queue`. */
  7: optional map<string, string> conf
  8: optional map<string, string> env
  9: optional list<JobFile> jars
  10: optional list<JobFile> py_files
  11: optional list<JobFile> files
  12: optional list<JobFile> archives
  /** `CLUSTER` by default. */
  13: optional DeployMode deploy_mode
}

/** What becomes of a row whose fields are all empty. */
enum BlankRows {
  SKIP = 1
  KEEP = 2
}

/**
 * Rewrites files as people save them into clean Parquet. Options that are left out are worked out,
 * or the job fails and names the one to give.
 */
struct ImportJob {
  1: required string source
  2: required Format format
  3: optional list<Column> columns
  /** By default a fresh folder. */
  4: optional string output
  5: optional string delimiter
  6: optional bool header
  /** Lines above the header, or above the first row. */
  7: optional i32 skip_lines
  /** The spellings of a missing value. */
  8: optional list<string> nulls
  /** A `strftime` pattern. */
  9: optional string date_format
  /** The decimal mark. */
  10: optional string decimal
  11: optional string encoding
  /** The quote character, or `none`. */
  12: optional string quote
  13: optional BlankRows blank_rows
  /** The name of a workbook's sheet. */
  14: optional string sheet
  /** Where times that stand for an instant are read off the clock. */
  15: optional string timezone
  /** What comes before a quote within quotes, such as a backslash. */
  16: optional string escape
}

union Work {
  1: StreamingJob streaming
  2: JarJob jar
  3: SqlJob sql
  4: ShellJob shell
  5: ImportJob import_files
  6: SparkJob spark
}

enum EngineChoice {
  /** The cluster where one is configured for this kind of work, else embedded. */
  AUTO = 1
  EMBEDDED = 2
  CLUSTER = 3
}

struct JobSpec {
  1: required string name
  2: required Work work
  3: optional EngineChoice engine
  /** Counted from the job's start. */
  4: optional i64 timeout_ms
}

struct SubmitRequest {
  /**
   * Chosen by the caller, up to 256 bytes, and private to each user. Save it before you submit.
   * The same key and job returns the first job; the same key with another job is a `Conflict`.
   */
  1: required string request_key
  2: required JobSpec job
  /**
   * The `Info.registry_id` under which this key was first tried. A gateway with another registry
   * cannot know whether the job ran, and answers `outcome_unknown`.
   */
  3: optional string registry_id
}

enum JobState {
  WAITING = 1
  RUNNING = 2
  SUCCEEDED = 3
  FAILED = 4
  CANCELLED = 5
}

struct TaskCount {
  1: required i32 done
  2: required i32 total
}

/** An application on YARN. */
struct Application {
  1: required string id
  2: required string state
  3: optional string tracking_url
}

struct Progress {
  /** What the job is doing or waiting for. */
  1: optional string note
  2: optional TaskCount maps
  3: optional TaskCount reduces
  /** By group, then by name. */
  4: required map<string, map<string, i64>> counters
  5: required list<Application> applications
}

struct JobStatus {
  1: required string id
  2: required string request_key
  3: required string name
  4: required string owner
  /** Such as `streaming`, `spark` or `sql`; `none` for a key killed before its use. */
  5: required string kind
  6: required string engine
  7: required JobState state
  8: required i64 submitted_ms
  9: optional i64 started_ms
  10: optional i64 finished_ms
  11: required Progress progress
  /** The result of a job that succeeded, if it has one. */
  12: optional Dataset data
  13: optional i64 rows
  14: optional Fault fault
  /** Changes whenever anything else here does. */
  15: required i64 version
  /** What its program wrote to the file in `$HOWDAH_OUTPUTS`, by name. */
  16: optional map<string, string> outputs
}

struct JobRequest { 1: required string id }

struct KeyRequest {
  1: required string request_key
  /** As in `SubmitRequest`. */
  2: optional string registry_id
}

struct WaitRequest {
  1: required string id
  /** 30,000 by default, 60,000 at most. */
  2: optional i32 timeout_ms
  /** Also return as soon as the status has any version but this. */
  3: optional i64 seen_version
}

struct ReadLogRequest {
  1: required string id
  /** In bytes. A negative offset counts back from the end. */
  2: optional i64 offset
  /** How long to wait for more, when there is none yet. 0 by default, 60,000 at most. */
  3: optional i32 wait_ms
}

struct LogChunk {
  /** Up to 1 MiB. It may end inside a line or a character. */
  1: required binary data
  2: required i64 next_offset
  /** The job has ended and nothing follows. */
  3: required bool finished
}

struct ListJobsRequest {
  1: optional JobState state
  /** The last id of the page before. */
  2: optional string before_id
  /** 100 by default, 1,000 at most. */
  3: optional i32 limit
}

struct JobList { 1: required list<JobStatus> jobs }

// Tokens

struct CreateTokenRequest {
  1: required string user
  2: required list<string> roles
  /** By default it never expires. */
  3: optional i64 lifetime_ms
}

struct Token {
  1: required string id
  2: required string user
  3: required list<string> roles
  4: required i64 created_ms
  5: optional i64 expires_ms
  6: required bool revoked
  /** Given once, by `createToken`. The gateway keeps only its hash. */
  7: optional string secret
}

struct TokenList { 1: required list<Token> tokens }

struct TokenRequest { 1: required string id }

service Gateway {
  /** Who the caller is, and what the gateway runs on. */
  Info getInfo(1: Credentials credentials, 2: Empty request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  FileStatus getFileStatus(1: Credentials credentials, 2: PathRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** One page of a folder. A file lists as itself. */
  Listing listFiles(1: Credentials credentials, 2: ListFilesRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** What matches a path with Hadoop's wildcards; possibly nothing. */
  Listing globFiles(1: Credentials credentials, 2: PathRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Makes missing parents too. A folder that exists is no error. */
  Empty makeFolders(1: Credentials credentials, 2: PathRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  FileChunk readFile(1: Credentials credentials, 2: ReadFileRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Makes missing parents. The file appears whole or not at all. */
  Empty writeFile(1: Credentials credentials, 2: WriteFileRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  Empty appendFile(1: Credentials credentials, 2: AppendFileRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** For a folder too. The target's parent must exist. `overwrite` replaces a file in one step. */
  Empty renameFile(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** For a folder too, with all below it. */
  Empty copyFile(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Moves a folder over another. Readers find the old one, the new one or briefly none. */
  Empty replaceFolder(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  Deleted deleteFile(1: Credentials credentials, 2: DeleteRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /**
   * The methods above destroy whatever they are told to, as Hadoop's do. These four refuse to hit a
   * home, a warehouse, a table's files, a kept version or Howdah's own folders, and what they delete
   * or replace goes to the caller's trash.
   */
  SafelyDeleted safeDelete(1: Credentials credentials, 2: SafeDeleteRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  Empty safeRename(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  Empty safeCopy(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Moves a draft, a file or a folder, over whatever is at the target. */
  Empty safeReplace(1: Credentials credentials, 2: MoveRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Deletes the caller's checkpoints that have expired, and makes a new one. */
  Empty expungeTrash(1: Credentials credentials, 2: ExpungeRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  TrashUsage getTrashUsage(1: Credentials credentials, 2: Empty request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** A digest that changes whenever the files that readers of the path would read do. */
  Identity identifyFiles(1: Credentials credentials, 2: PathRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Totals for a path and all below it. */
  Summary getSummary(1: Credentials credentials, 2: PathRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  Empty setAttributes(1: Credentials credentials, 2: SetAttributesRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  RowPage fetchRows(1: Credentials credentials, 2: FetchRowsRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Returns once the job is durably recorded. Safe to repeat. */
  JobStatus submitJob(1: Credentials credentials, 2: SubmitRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Refuses a job for which the caller lacks a role, as `submitJob` would. It starts nothing. */
  Empty checkJob(1: Credentials credentials, 2: JobSpec request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** The caller's private folder, which holds unnamed results. Files for jobs can go there too. */
  FileStatus makeUserFolder(1: Credentials credentials, 2: Empty request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  JobStatus getJob(1: Credentials credentials, 2: JobRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  JobStatus findJob(1: Credentials credentials, 2: KeyRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** A long poll: returns when the job has ended or the time is up, whichever is first. */
  JobStatus waitJob(1: Credentials credentials, 2: WaitRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  LogChunk readJobLog(1: Credentials credentials, 2: ReadLogRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** The caller's jobs, or everyone's for an admin, newest first. */
  JobList listJobs(1: Credentials credentials, 2: ListJobsRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Asks for the kill. The job becomes `CANCELLED` only once it is known to be dead. */
  JobStatus killJob(1: Credentials credentials, 2: JobRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** Like `killJob`. An unused key is recorded as cancelled, so a late submit starts nothing. */
  JobStatus killJobByKey(1: Credentials credentials, 2: KeyRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** For admins. */
  Token createToken(1: Credentials credentials, 2: CreateTokenRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** For admins. */
  TokenList listTokens(1: Credentials credentials, 2: Empty request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)

  /** For admins. */
  Empty revokeToken(1: Credentials credentials, 2: TokenRequest request)
    throws (1: AccessDenied denied, 2: NotFound missing, 3: Conflict conflict,
            4: InvalidRequest invalid, 5: ServiceFailure failure)
}
