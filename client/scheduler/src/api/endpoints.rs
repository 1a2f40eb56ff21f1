//! Every route of `/api/v1`, each declared once.

use axum::{Json, http::Method};
use howdah_common::JobStatus;

use super::{
    endpoint::{
        Endpoint,
        RouteAccess::{Jobs, JobsAndWrite, Read, ReadAndWrite},
        Workload::{Light, NoTurn, TakesTurn},
    },
    extract::{JsonBody, Path, QueryString, RawBody},
    messages::{
        Counts, EventQuery, FilePreview, FileQuery, FolderQuery, GridColumn, InPartition,
        JobListQuery, JobPage, KeyQuery, ListedFile, Me, OfAttempt, PreviewRows, ResultRow,
        RowQuery, RunWaitQuery, SearchQuery, Transfer, UploadQuery,
    },
    replies::{Attachment, EventStream},
};
use crate::{
    ActionQuery, Applied, ApplyRequest, Attempt, BackfillRequest, BackfillSlot, CheckQuery,
    CheckRequest, Checked, ForceRequest, LogPage, LogQuery, MarkRequest, Marked, Measurement, Page,
    PageQuery, PipelineQuery, PipelineSummary, PipelineView, RangeRedoRequest, RedoRequest, Redone,
    ResultSummary, ResultVersion, ResumeRequest, Resumed, Rollback, RolledBack, RunOptions,
    RunQuery, RunRequest, RunSummary, RunView, SlotQuery, VersionSummary, VersionView,
    db::AuditEntry, stored_pipeline::StoredPipeline,
};

/// A path's one parameter.
pub(super) type Name = Path<String>;
pub(super) type RunAndStep = Path<(String, String)>;

// The caller, and live events.

pub const ME: Endpoint<(), Json<Me>> = Endpoint::new(
    Method::GET,
    "/me",
    Read,
    Light,
    "The caller, and the settings that templates see",
);

pub const EVENTS: Endpoint<(QueryString<EventQuery>,), EventStream> = Endpoint::new(
    Method::GET,
    "/events",
    Read,
    Light,
    "Server-sent `run` events, each a run's summary after a change",
);

// The store's files.

pub const LIST_FILES: Endpoint<(QueryString<FolderQuery>,), Json<Page<ListedFile>>> = Endpoint::new(
    Method::GET,
    "/files",
    Read,
    Light,
    "List a folder of the store; a file lists as itself",
);

pub const PREVIEW_FILE: Endpoint<(QueryString<FileQuery>,), Json<FilePreview>> =
    Endpoint::new(Method::GET, "/files/preview", Read, Light, "The start of a file");

pub const DOWNLOAD_FILE: Endpoint<(QueryString<FileQuery>,), Attachment> =
    Endpoint::new(Method::GET, "/files/content", Read, Light, "Download a file");

pub const UPLOAD_FILE: Endpoint<(QueryString<UploadQuery>, RawBody), Json<ListedFile>> =
    Endpoint::new(
        Method::PUT,
        "/files/content",
        ReadAndWrite,
        Light,
        "Upload the request's body, whole or not at all",
    );

// The gateway's jobs.

pub const LIST_JOBS: Endpoint<(QueryString<JobListQuery>,), Json<JobPage>> =
    Endpoint::new(Method::GET, "/jobs", Read, Light, "List the gateway's jobs, newest first");

pub const SHOW_JOB: Endpoint<(Name,), Json<JobStatus>> =
    Endpoint::new(Method::GET, "/jobs/{id}", Read, Light, "A job's state, progress and result");

pub const KILL_JOB: Endpoint<(Name,), Json<JobStatus>> =
    Endpoint::new(Method::POST, "/jobs/{id}/kill", Jobs, Light, "Ask for it to be killed");

pub const JOB_LOG: Endpoint<(Name, QueryString<LogQuery>), Json<LogPage>> =
    Endpoint::new(Method::GET, "/jobs/{id}/log", Read, Light, "A page of its log");

pub const DOWNLOAD_JOB_LOG: Endpoint<(Name,), Attachment> =
    Endpoint::new(Method::GET, "/jobs/{id}/log/download", Read, Light, "Its whole log so far");

// Overviews.

pub const COUNTS: Endpoint<(), Json<Counts>> =
    Endpoint::new(Method::GET, "/counts", Read, NoTurn, "How much is failing, running and late");

pub const GRID: Endpoint<(Name, QueryString<PageQuery>), Json<Page<GridColumn>>> = Endpoint::new(
    Method::GET,
    "/pipelines/{name}/grid",
    Read,
    NoTurn,
    "Its runs with their steps' states, newest first",
);

// Stored pipelines.

pub const CHECK: Endpoint<(JsonBody<CheckRequest>,), Json<Checked>> = Endpoint::new(
    Method::POST,
    "/check",
    Jobs,
    TakesTurn,
    "Check whether a pipeline could be stored",
)
.with_room_for_bundle();

pub const LIST_PIPELINES: Endpoint<(QueryString<PipelineQuery>,), Json<Page<PipelineSummary>>> =
    Endpoint::new(Method::GET, "/pipelines", Read, NoTurn, "List stored pipelines");

pub const APPLY: Endpoint<(JsonBody<ApplyRequest>,), Json<Applied>> = Endpoint::new(
    Method::POST,
    "/pipelines",
    Jobs,
    TakesTurn,
    "Store a pipeline, or a new version of one",
)
.with_room_for_bundle();

pub const SHOW_PIPELINE: Endpoint<(Name,), Json<PipelineView>> =
    Endpoint::new(Method::GET, "/pipelines/{name}", Read, NoTurn, "A pipeline's current version");

pub const DELETE_PIPELINE: Endpoint<(Name,), Json<StoredPipeline>> = Endpoint::new(
    Method::DELETE,
    "/pipelines/{name}",
    Jobs,
    TakesTurn,
    "Delete a pipeline, and cancel its runs",
);

pub const LIST_VERSIONS: Endpoint<(Name, QueryString<PageQuery>), Json<Page<VersionSummary>>> =
    Endpoint::new(Method::GET, "/pipelines/{name}/versions", Read, NoTurn, "List its versions");

pub const SHOW_VERSION: Endpoint<(Path<(String, i64)>,), Json<VersionView>> = Endpoint::new(
    Method::GET,
    "/pipelines/{name}/versions/{number}",
    Read,
    NoTurn,
    "One version, with its files",
);

pub const NEXT_SLOTS: Endpoint<(Name, QueryString<SlotQuery>), Json<Vec<String>>> =
    Endpoint::new(Method::GET, "/pipelines/{name}/next", Read, NoTurn, "Its coming slots");

pub const TRIGGER: Endpoint<(Name, JsonBody<RunOptions>), Json<RunView>> =
    Endpoint::new(Method::POST, "/pipelines/{name}/trigger", Jobs, TakesTurn, "Start a run");

pub const PAUSE: Endpoint<(Name,), Json<StoredPipeline>> =
    Endpoint::new(Method::POST, "/pipelines/{name}/pause", Jobs, NoTurn, "Stop its schedule");

pub const RESUME: Endpoint<(Name, JsonBody<ResumeRequest>), Json<Resumed>> = Endpoint::new(
    Method::POST,
    "/pipelines/{name}/resume",
    Jobs,
    TakesTurn,
    "Restart its schedule",
);

pub const BACKFILL: Endpoint<(Name, JsonBody<BackfillRequest>), Json<Vec<BackfillSlot>>> =
    Endpoint::new(Method::POST, "/pipelines/{name}/backfill", Jobs, TakesTurn, "Run past slots");

pub const REDO_RANGE: Endpoint<(Name, JsonBody<RangeRedoRequest>), Json<Vec<Redone>>> =
    Endpoint::new(Method::POST, "/pipelines/{name}/redo", Jobs, TakesTurn, "Redo a range of slots")
        .with_room_for_bundle();

// Published results, and checks.

pub const LIST_RESULTS: Endpoint<(), Json<Vec<ResultSummary>>> = Endpoint::new(
    Method::GET,
    "/results",
    Read,
    Light,
    "Published results, each with its live version",
);

pub const RESULT_VERSIONS: Endpoint<(Name, QueryString<InPartition>), Json<Vec<ResultVersion>>> =
    Endpoint::new(Method::GET, "/results/{name}/versions", Read, Light, "Its kept versions");

pub const RESULT_ROW: Endpoint<(Name, QueryString<KeyQuery>), Json<ResultRow>> =
    Endpoint::new(Method::GET, "/results/{name}/row", Read, Light, "The live row with a key");

pub const SEARCH: Endpoint<(Name, QueryString<SearchQuery>), Json<Vec<ResultRow>>> =
    Endpoint::new(Method::GET, "/results/{name}/search", Read, Light, "Search an index");

pub const ROLL_BACK: Endpoint<(Name, JsonBody<Rollback>), Json<RolledBack>> = Endpoint::new(
    Method::POST,
    "/results/{name}/rollback",
    JobsAndWrite,
    Light,
    "Switch to a kept version",
);

pub const RELEASE: Endpoint<(Name, JsonBody<InPartition>), Json<Vec<ResultVersion>>> =
    Endpoint::new(
        Method::POST,
        "/results/{name}/release",
        JobsAndWrite,
        Light,
        "Let runs switch it again",
    );

pub const TRANSFER: Endpoint<(Name, JsonBody<Transfer>), Json<()>> = Endpoint::new(
    Method::POST,
    "/results/{name}/transfer",
    JobsAndWrite,
    Light,
    "Give it to another pipeline, and its owner",
);

pub const FORCE: Endpoint<(Name, JsonBody<ForceRequest>), Json<Vec<Redone>>> = Endpoint::new(
    Method::POST,
    "/runs/{run}/force",
    Jobs,
    TakesTurn,
    "Publish past its checks, or a later slot",
);

pub const LIST_CHECKS: Endpoint<(QueryString<CheckQuery>,), Json<Vec<Measurement>>> =
    Endpoint::new(Method::GET, "/checks", Read, NoTurn, "What checks found, latest first");

// Runs. `{run}` is an id, `NAME@SLOT`, or a pipeline's name for its latest run.

pub const LIST_RUNS: Endpoint<(QueryString<RunQuery>,), Json<Page<RunSummary>>> =
    Endpoint::new(Method::GET, "/runs", Read, NoTurn, "List runs, newest first");

pub const START_RUN: Endpoint<(JsonBody<RunRequest>,), Json<RunView>> = Endpoint::new(
    Method::POST,
    "/runs",
    Jobs,
    TakesTurn,
    "Run a pipeline once, without storing it",
)
.with_room_for_bundle();

pub const SHOW_RUN: Endpoint<(Name, QueryString<RunWaitQuery>), Json<RunView>> =
    Endpoint::new(Method::GET, "/runs/{run}", Read, NoTurn, "A run and its steps");

pub const RUN_VERSION: Endpoint<(Name,), Json<VersionView>> = Endpoint::new(
    Method::GET,
    "/runs/{run}/version",
    Read,
    NoTurn,
    "The pipeline and files that it runs",
);

pub const CANCEL: Endpoint<(Name,), Json<RunView>> =
    Endpoint::new(Method::POST, "/runs/{run}/cancel", Jobs, NoTurn, "Cancel it");

pub const REDO: Endpoint<(Name, JsonBody<RedoRequest>), Json<Vec<Redone>>> =
    Endpoint::new(Method::POST, "/runs/{run}/redo", Jobs, TakesTurn, "Redo what failed, or more")
        .with_room_for_bundle();

pub const ATTEMPTS: Endpoint<(RunAndStep,), Json<Vec<Attempt>>> = Endpoint::new(
    Method::GET,
    "/runs/{run}/steps/{step}/attempts",
    Read,
    NoTurn,
    "A step's attempts",
);

pub const STEP_LOG: Endpoint<(RunAndStep, QueryString<LogQuery>), Json<LogPage>> = Endpoint::new(
    Method::GET,
    "/runs/{run}/steps/{step}/log",
    Read,
    NoTurn,
    "A page of an attempt's log",
);

pub const DOWNLOAD_STEP_LOG: Endpoint<(RunAndStep, QueryString<OfAttempt>), Attachment> =
    Endpoint::new(
        Method::GET,
        "/runs/{run}/steps/{step}/log/download",
        Read,
        NoTurn,
        "The whole log so far",
    );

pub const STEP_ROWS: Endpoint<(RunAndStep, QueryString<RowQuery>), Json<PreviewRows>> =
    Endpoint::new(
        Method::GET,
        "/runs/{run}/steps/{step}/rows",
        Read,
        NoTurn,
        "Rows of a step's result",
    );

pub const MARK: Endpoint<(RunAndStep, JsonBody<MarkRequest>), Json<Marked>> = Endpoint::new(
    Method::POST,
    "/runs/{run}/steps/{step}/mark",
    Jobs,
    TakesTurn,
    "Skip a step, or call it succeeded",
);

pub const LIST_ACTIONS: Endpoint<(QueryString<ActionQuery>,), Json<Page<AuditEntry>>> =
    Endpoint::new(Method::GET, "/actions", Read, NoTurn, "Who did what, newest first");
