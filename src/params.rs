//! `-p NAME=VALUE`: a pipeline's parameters on the command line.

use clap::Args;
use howdah_common::{Error, Result};
use howdah_pipeline::{Params, Pipeline};

#[derive(Args)]
pub struct ParamOptions {
    /// Set a parameter; a list is written a,b,c
    #[arg(short = 'p', long = "param", value_name = "NAME=VALUE", value_parser = split_param)]
    params: Vec<(String, String)>,
}

fn split_param(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl ParamOptions {
    pub fn for_pipeline(&self, pipeline: &Pipeline) -> Result<Params> {
        let params = self.with_paths(&pipeline.path_params())?;
        pipeline.check_params(&params)?;
        Ok(params)
    }

    /// The parameters named in `paths` are local paths, relative to the working folder.
    pub fn with_paths(&self, paths: &[String]) -> Result<Params> {
        let mut params = Params::new();
        for (name, value) in &self.params {
            let value = if paths.contains(name) && !value.is_empty() {
                std::path::absolute(value)?.to_string_lossy().into()
            } else {
                value.clone()
            };
            let earlier = params.insert(name.clone(), value.as_str().into());
            if earlier.is_some_and(|earlier| earlier != value) {
                return Err(Error::invalid(format!("parameter `{name}` is given two values"))
                    .hint(format!("give it once; a list is written `-p {name}=a,b`")));
            }
        }
        Ok(params)
    }
}
