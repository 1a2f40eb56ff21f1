//! A kind of step that only tests have, to show that a kind is one file and one line.

use howdah_common::{Result, StreamingJob, Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, FileList, InputData, JobInputs, JobStep, KeyProblem, KindFacts, List, StepKind, Task,
    Usage, file_entry::stored_files,
};

/// Keeps the lines that hold a word.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["input", "word"]))]
pub struct Toy {
    input: List<String>,
    word: String,
    #[serde(default)]
    files: List<String>,
}

impl StepKind for Toy {
    fn about() -> KindFacts {
        KindFacts {
            summary: "Keep the lines with a word",
            leaves_result: true,
            data_key: Some("input"),
        }
    }

    fn task(&self) -> Task<'_> {
        Task::Job(self)
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::list("input", Usage::Input, &mut self.input);
        fields.push(Field::new("word", Usage::Text, &mut self.word));
        fields.extend(stored_files("files", &mut self.files));
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        if self.word.is_empty() {
            return vec![
                KeyProblem::new("word", "`word` is empty").hint("give a word to look for"),
            ];
        }
        Vec::new()
    }
}

impl JobStep for Toy {
    fn runs_programs(&self) -> bool {
        true
    }

    fn may_change_any_file(&self) -> bool {
        false
    }

    fn files(&self) -> Vec<FileList<'_>> {
        vec![FileList::new("files", &self.files)]
    }

    fn data(&self) -> &[String] {
        &self.input
    }

    fn outline(&self) -> Work {
        Work::Streaming(StreamingJob { inputs: vec!["/".into()], ..Default::default() })
    }

    fn work(&self, inputs: JobInputs) -> Result<Work> {
        let mut job = StreamingJob {
            mapper: Some("awk 'index($0, ENVIRON[\"WORD\"])'".into()),
            files: inputs.files_under("files"),
            output: Some(inputs.output),
            env: inputs.env,
            ..Default::default()
        };
        job.env.insert("WORD".into(), self.word.clone());
        for data in inputs.data {
            match data {
                InputData::Pattern(pattern) => job.inputs.push(pattern),
                InputData::Result(table) => job.tables.push(table),
            }
        }
        Ok(Work::Streaming(job))
    }
}

mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Pipeline, Problems, json_schema};

    fn compile(toy: &str) -> Result<Pipeline, Problems> {
        let source = format!(
            "name: p
params: {{ word: whale }}
steps:
  - {{ name: count, needs: [], sql: SELECT count(*) FROM found }}
  - {{ name: found, needs: [], toy: {toy} }}
  - {{ name: books, needs: [], upload: books/ }}"
        );
        Pipeline::compile(&source, |_| unreachable!())
    }

    #[test]
    fn it_is_ordered_rendered_and_made_into_a_job() {
        let pipeline =
            compile("{ input: books, word: '{{ params.word }}', files: a.txt }").unwrap();
        assert_eq!(pipeline.order(), [2, 1, 0]);

        let params = pipeline.params_with(&Default::default()).unwrap();
        let scope = pipeline.scope("RUN", Default::default(), params, Default::default());
        let step = pipeline.steps[1].render(&scope).unwrap();
        assert_eq!(
            json!(step.kind),
            json!({ "toy": { "input": ["books"], "word": "whale", "files": ["a.txt"] } })
        );
        assert_eq!(step.kind.files()[0].1.path, "a.txt");
        assert_eq!(pipeline.steps[1].values_used(&scope)["params.word"], "whale");

        let inputs = JobInputs {
            output: "/out".parse().unwrap(),
            env: Default::default(),
            files: Vec::new(),
            data: vec![InputData::Pattern("/books".into())],
            tables: Default::default(),
        };
        let work = step.kind.job().unwrap().work(inputs).unwrap();
        let Work::Streaming(job) = work else { panic!("{work:?}") };
        assert_eq!(job.env["WORD"], "whale");
        assert_eq!(job.inputs, ["/books"]);
    }

    #[test]
    fn its_mistakes_are_found_at_their_keys() {
        for (toy, key, message) in [
            ("{ input: books, word: '' }", "steps.1.toy.word", "`word` is empty"),
            ("{ input: boks, word: a }", "steps.1.toy.input.0", "there is no step `boks`"),
            ("{ input: books, wort: a }", "steps.1.toy.wort", "unknown key `wort`"),
        ] {
            let problem = compile(toy).unwrap_err().0.remove(0);
            assert_eq!((problem.line, &*problem.key, &*problem.message), (5, key, message));
        }
    }

    #[test]
    fn the_schema_tells_the_console_of_it() {
        let schema = json_schema();
        let step = &schema["$defs"]["Step"];
        assert_eq!(step["x-kinds"]["toy"], json!(Toy::about()));
        assert_eq!(step["properties"]["toy"]["anyOf"][0]["$ref"], "#/$defs/Toy");
        assert_eq!(schema["$defs"]["Toy"]["required"], json!(["input", "word"]));
    }
}
