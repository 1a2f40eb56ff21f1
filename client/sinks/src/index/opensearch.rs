//! OpenSearch and Elasticsearch. Version N is the index `NAME@vN`, and readers use the alias `NAME`.
//!
//! The live index also has the alias `NAME@fenceF`. One request removes that, which fails if it is
//! gone, and moves `NAME`: a compare-and-swap. The first switch has no fence to remove, so `NAME`
//! is a write alias, which the service refuses to give to two indexes.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use futures::TryStreamExt;
use howdah_common::{Column, Error, Kind, Result, durable::check_version};
use howdah_pipeline::IndexDestination;
use reqwest::{Method, header::CONTENT_TYPE};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::service::{Service, reason};
use crate::{
    Pointer, Rows, Sink, State, Switch, Target, Trial,
    connections::Connection,
    encode::{Part, Records},
    rows::rejected,
    sink::{FORMAT, not_ours},
};

const REQUESTS_IN_FLIGHT: usize = 3;
/// How many possible duplicates are held before they are looked into.
const MAX_SUSPECTS: usize = 100_000;
const BUSY_RETRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

pub(crate) fn open(
    index: &IndexDestination,
    target: &Target,
    connection: Connection,
) -> Result<Box<dyn Sink>> {
    let result = target.label('.');
    Ok(Box::new(OpenSearch {
        alias: format!("{}{result}", connection.prefix).to_lowercase(),
        service: Service::new(connection)?,
        index: index.clone(),
        columns: target.columns.clone(),
        result,
    }))
}

struct OpenSearch {
    service: Service,
    index: IndexDestination,
    columns: Vec<Column>,
    alias: String,
    /// Written in the `_meta` of every index that we create.
    result: String,
}

#[derive(Deserialize)]
struct Described {
    #[serde(default)]
    aliases: BTreeMap<String, IgnoredAny>,
    #[serde(default)]
    mappings: Value,
}

#[derive(Deserialize)]
struct BulkReply {
    items: Vec<BulkItem>,
}

#[derive(Deserialize)]
struct BulkItem {
    index: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct SearchReply {
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_source")]
    source: Box<RawValue>,
}

impl OpenSearch {
    fn index_of(&self, version: u64) -> String {
        format!("{}@v{version}", self.alias)
    }

    /// An index has this alias until it is whole. Loading through it means that a loader whose
    /// index was discarded cannot create it again.
    fn loading_alias(&self, version: u64) -> String {
        format!("{}@loading{version}", self.alias)
    }

    fn fence_alias(&self, fence: u64) -> String {
        format!("{}@fence{fence}", self.alias)
    }

    async fn call(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<Value> {
        let request = self.service.request(method, path);
        self.service
            .send(match body {
                Some(body) => request.json(&body),
                None => request,
            })
            .await
    }

    /// The indexes that we created, by version.
    async fn indexes(&self) -> Result<BTreeMap<u64, Described>> {
        let names = format!("{0},{0}@v*", self.alias);
        let request =
            self.service.request(Method::GET, &[&names]).query(&[("ignore_unavailable", true)]);
        let found: BTreeMap<String, Described> = self.service.send(request).await?;
        let mut ours = BTreeMap::new();
        for (name, index) in found {
            let mark = &index.mappings["_meta"]["howdah"];
            check_version(&name, mark["format"].as_u64().unwrap_or_default(), FORMAT)?;
            match mark["version"].as_u64() {
                Some(version)
                    if mark["result"] == *self.result && name == self.index_of(version) =>
                {
                    ours.insert(version, index);
                }
                _ if name == self.alias || index.aliases.contains_key(&self.alias) => {
                    return Err(not_ours(format!("the index or alias `{}`", self.alias)));
                }
                _ => {}
            }
        }
        Ok(ours)
    }

    fn state_of(&self, indexes: &BTreeMap<u64, Described>) -> State {
        let mut state = State::default();
        for (&version, index) in indexes {
            if !index.aliases.contains_key(&self.loading_alias(version)) {
                state.versions.insert(version);
            }
            let fences = index
                .aliases
                .keys()
                .filter_map(|alias| alias.rsplit_once("@fence")?.1.parse().ok());
            state.live = state.live.max(fences.max().map(|fence| Pointer { fence, version }));
        }
        state
    }

    /// Stores the rows, and returns the ids that were there already. Those are duplicates, unless
    /// the service stored a row that it had said it was too busy for.
    async fn bulk(&self, version: u64, records: &Records) -> Result<Vec<String>> {
        super::check_ids(records)?;
        let mut pending: Vec<usize> = (0..records.len()).collect();
        let mut replaced = Vec::new();
        for round in 0..=BUSY_RETRIES {
            if round > 0 {
                tokio::time::sleep(FIRST_PAUSE * (1 << (round - 1))).await;
            }
            let mut body = Vec::with_capacity(records.bytes() + 24 * pending.len());
            for &row in &pending {
                body.extend_from_slice(br#"{"index":{"_id":"#);
                serde_json::to_writer(&mut body, records.part(row, 0))?;
                body.extend_from_slice(b"}}\n");
                body.extend_from_slice(records.part(row, 1).as_bytes());
                body.push(b'\n');
            }
            let request = self
                .service
                .request(Method::POST, &[&self.loading_alias(version), "_bulk"])
                .query(&[
                    ("require_alias", "true"),
                    ("filter_path", "items.*.status,items.*.error"),
                ])
                .header(CONTENT_TYPE, "application/x-ndjson")
                .body(body);
            let reply: BulkReply = match self.service.send(request).await {
                Err(error) if error.kind == Kind::LimitExceeded => continue,
                reply => reply?,
            };
            for (row, item) in std::mem::take(&mut pending).into_iter().zip(reply.items) {
                match item.index.status {
                    201 => {}
                    200 => replaced.push(records.part(row, 0).to_owned()),
                    429 | 503 => pending.push(row),
                    status => {
                        let cause =
                            reason(&item.index.error).unwrap_or_else(|| format!("status {status}"));
                        return Err(rejected(
                            records.first_row + row as u64,
                            cause,
                            records.part(row, 1),
                        ));
                    }
                }
            }
            if pending.is_empty() {
                return Ok(replaced);
            }
        }
        let row = records.first_row + pending[0] as u64;
        let cause = format!("the service stayed too busy to take row {row}");
        Err(self
            .service
            .connection
            .error(Kind::LimitExceeded, cause)
            .hint("give the step `retries`"))
    }

    async fn find(&self, query: Value, limit: usize) -> Result<Vec<String>> {
        let request = self.service.request(Method::POST, &[&self.alias, "_search"]);
        let request = request.query(&[("allow_partial_search_results", false)]);
        let reply: SearchReply =
            self.service.send(request.json(&json!({ "query": query, "size": limit }))).await?;
        Ok(reply.hits.hits.into_iter().map(|hit| hit.source.get().to_owned()).collect())
    }
}

#[async_trait]
impl Sink for OpenSearch {
    fn location(&self) -> String {
        format!("index alias {} on {}", self.alias, self.service.connection.name)
    }

    async fn state(&self) -> Result<State> {
        Ok(self.state_of(&self.indexes().await?))
    }

    async fn stage(&self, version: u64, rows: &Rows) -> Result<u64> {
        let (name, loading) = (self.index_of(version), self.loading_alias(version));
        let key = rows.key(&self.index.id)?;
        let mut mappings = super::mappings::mappings(&self.index, rows.columns())?;
        if !mappings["_meta"].is_object() {
            mappings["_meta"] = json!({});
        }
        mappings["_meta"]["howdah"] =
            json!({ "format": FORMAT, "result": self.result, "version": version });
        let index = json!({ "mappings": mappings, "settings": self.index.settings, "aliases": { &loading: {} } });
        self.call(Method::PUT, &[&name], Some(index)).await?;

        let bulks =
            rows.records(vec![key.clone(), Part::Json]).await?.map_ok(|records| async move {
                Ok::<_, Error>((records.len() as u64, self.bulk(version, &records).await?))
            });
        let mut bulks = bulks.try_buffered(REQUESTS_IN_FLIGHT);
        let (mut count, mut suspects) = (0, Vec::new());
        while let Some((sent, replaced)) = bulks.try_next().await? {
            count += sent;
            suspects.extend(replaced);
            if suspects.len() > MAX_SUSPECTS
                && let Some(duplicate) =
                    rows.find_duplicate(&key, std::mem::take(&mut suspects)).await?
            {
                return Err(duplicate);
            }
        }
        self.call(Method::POST, &[&name, "_refresh"], None).await?;
        let stored = self.call(Method::GET, &[&name, "_count"], None).await?["count"].take();
        if stored != count {
            let short = || {
                self.service
                    .connection
                    .error(Kind::Internal, format!("{name} holds {stored} of {count} rows"))
            };
            return Err(rows.find_duplicate(&key, suspects).await?.unwrap_or_else(short));
        }
        self.call(Method::DELETE, &[&name, "_alias", &loading], None).await?;
        Ok(count)
    }

    async fn count(&self, version: u64) -> Result<Option<u64>> {
        Ok(self.call(Method::GET, &[&self.index_of(version), "_count"], None).await?["count"]
            .as_u64())
    }

    async fn try_switch(&self, version: u64) -> Result<Trial> {
        let state = self.state().await?;
        state.require(version)?;
        // The service looks at rights and at each index's blocks before it finds the alias missing.
        let touched = state.live.map(|live| live.version).into_iter().chain([version]);
        let indexes: Vec<_> = touched.map(|version| self.index_of(version)).collect();
        let remove =
            json!({ "remove": { "indices": indexes, "alias": format!("{}@trial", self.alias) } });
        match self.call(Method::POST, &["_aliases"], Some(json!({ "actions": [remove] }))).await {
            Err(error) if error.kind != Kind::NotFound => Err(error),
            _ => Ok(Trial::Passed),
        }
    }

    async fn switch(&self, to: Pointer) -> Result<Switch> {
        let mut state = self.state().await?;
        loop {
            if !state.admits(to)? {
                return Ok(Switch::Overtaken);
            }
            let mut actions = Vec::new();
            if let Some(old) = state.live.filter(|live| *live != to) {
                let (index, fence) = (self.index_of(old.version), self.fence_alias(old.fence));
                actions.push(
                    json!({ "remove": { "index": index, "alias": fence, "must_exist": true } }),
                );
                actions.push(json!({ "remove": { "index": index, "alias": self.alias } }));
            }
            let index = self.index_of(to.version);
            actions.push(
                json!({ "add": { "index": index, "alias": self.alias, "is_write_index": true } }),
            );
            actions.push(json!({ "add": { "index": index, "alias": self.fence_alias(to.fence) } }));
            crate::stall("switching").await;
            let Err(error) =
                self.call(Method::POST, &["_aliases"], Some(json!({ "actions": actions }))).await
            else {
                return Ok(Switch::Done);
            };
            let before = std::mem::replace(&mut state, self.state().await?);
            if state == before {
                return Err(error);
            }
        }
    }

    async fn discard(&self, version: u64) -> Result<()> {
        let indexes = self.indexes().await?;
        if !indexes.contains_key(&version) || self.state_of(&indexes).is_live(version) {
            return Ok(());
        }
        match self.call(Method::DELETE, &[&self.index_of(version)], None).await {
            Err(error) if error.kind != Kind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    async fn get(&self, id: &str) -> Result<Option<String>> {
        Ok(self.find(json!({ "ids": { "values": [id] } }), 1).await?.pop())
    }

    async fn search(&self, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        let columns = super::text_columns(&self.index, &self.columns)?;
        let fields: Vec<_> = columns.into_iter().map(|at| &self.columns[at].name).collect();
        let phrase = |text| json!({ "multi_match": { "query": text, "type": "phrase", "fields": fields, "lenient": true } });
        self.find(
            json!({ "bool": { "must": phrases.iter().map(phrase).collect::<Vec<_>>() } }),
            limit,
        )
        .await
    }
}
