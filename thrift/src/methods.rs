//! The `Gateway` service's methods, with the types that the IDL gives them.

use crate::{idl::*, method::Method};

pub const GET_INFO: Method<Empty, Info> = Method::new("getInfo");
pub const GET_FILE_STATUS: Method<PathRequest, FileStatus> = Method::new("getFileStatus");
pub const LIST_FILES: Method<ListFilesRequest, Listing> = Method::new("listFiles");
pub const GLOB_FILES: Method<PathRequest, Listing> = Method::new("globFiles");
pub const MAKE_FOLDERS: Method<PathRequest, Empty> = Method::new("makeFolders");
pub const READ_FILE: Method<ReadFileRequest, FileChunk> = Method::new("readFile");
pub const WRITE_FILE: Method<WriteFileRequest, Empty> = Method::new("writeFile");
pub const APPEND_FILE: Method<AppendFileRequest, Empty> = Method::new("appendFile");
pub const RENAME_FILE: Method<MoveRequest, Empty> = Method::new("renameFile");
pub const COPY_FILE: Method<MoveRequest, Empty> = Method::new("copyFile");
pub const REPLACE_FOLDER: Method<MoveRequest, Empty> = Method::new("replaceFolder");
pub const DELETE_FILE: Method<DeleteRequest, Deleted> = Method::new("deleteFile");
pub const SAFE_DELETE: Method<SafeDeleteRequest, SafelyDeleted> = Method::new("safeDelete");
pub const SAFE_RENAME: Method<MoveRequest, Empty> = Method::new("safeRename");
pub const SAFE_COPY: Method<MoveRequest, Empty> = Method::new("safeCopy");
pub const SAFE_REPLACE: Method<MoveRequest, Empty> = Method::new("safeReplace");
pub const EXPUNGE_TRASH: Method<ExpungeRequest, Empty> = Method::new("expungeTrash");
pub const GET_TRASH_USAGE: Method<Empty, TrashUsage> = Method::new("getTrashUsage");
pub const IDENTIFY_FILES: Method<PathRequest, Identity> = Method::new("identifyFiles");
pub const GET_SUMMARY: Method<PathRequest, Summary> = Method::new("getSummary");
pub const SET_ATTRIBUTES: Method<SetAttributesRequest, Empty> = Method::new("setAttributes");
pub const FETCH_ROWS: Method<FetchRowsRequest, RowPage> = Method::new("fetchRows");
pub const SUBMIT_JOB: Method<SubmitRequest, JobStatus> = Method::new("submitJob");
pub const CHECK_JOB: Method<JobSpec, Empty> = Method::new("checkJob");
pub const MAKE_USER_FOLDER: Method<Empty, FileStatus> = Method::new("makeUserFolder");
pub const GET_JOB: Method<JobRequest, JobStatus> = Method::new("getJob");
pub const FIND_JOB: Method<KeyRequest, JobStatus> = Method::new("findJob");
pub const WAIT_JOB: Method<WaitRequest, JobStatus> = Method::new("waitJob");
pub const READ_JOB_LOG: Method<ReadLogRequest, LogChunk> = Method::new("readJobLog");
pub const LIST_JOBS: Method<ListJobsRequest, JobList> = Method::new("listJobs");
pub const KILL_JOB: Method<JobRequest, JobStatus> = Method::new("killJob");
pub const KILL_JOB_BY_KEY: Method<KeyRequest, JobStatus> = Method::new("killJobByKey");
pub const CREATE_TOKEN: Method<CreateTokenRequest, Token> = Method::new("createToken");
pub const LIST_TOKENS: Method<Empty, TokenList> = Method::new("listTokens");
pub const REVOKE_TOKEN: Method<TokenRequest, Empty> = Method::new("revokeToken");
