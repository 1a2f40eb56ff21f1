//! Gives Spark in local mode the gateway's store as its default file system, so that a store path
//! means what it would on a cluster. It signs in with the job's own token, and so has its roles.

use std::{collections::BTreeMap, path::PathBuf};

use howdah_common::{Error, Result};
use howdah_engine::Job;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use url::Url;

use crate::{submission::Submission, trust_store};

/// Pairs of a pause in milliseconds and a number of tries, for a gateway that restarts.
const RETRIES: &str = "1000,60";
const TLS_SETTINGS: &str = "howdah-ssl-client.xml";
const CLASS_PATH: &str = "spark.driver.extraClassPath";

pub struct GatewayWebHdfs {
    /// That of its HTTP listener.
    pub url: String,
    /// Its PEM chain, if it has TLS.
    pub certificate: Option<PathBuf>,
}

impl GatewayWebHdfs {
    fn authority(&self) -> &str {
        self.url.split_once("://").map_or("", |(_, authority)| authority)
    }

    fn is_tls(&self) -> bool {
        self.url.starts_with("https:")
    }

    pub(crate) fn root_uri(&self) -> String {
        format!("{}webhdfs://{}", if self.is_tls() { "s" } else { "" }, self.authority())
    }

    pub(crate) async fn lead_to(
        &self,
        job: &Job,
        submission: &mut Submission,
        env: &mut BTreeMap<String, String>,
    ) -> Result<()> {
        submission.conf.set("spark.hadoop.fs.defaultFS", &self.root_uri());
        submission.conf.set("spark.hadoop.dfs.http.client.retry.policy.enabled", "true");
        submission.conf.set("spark.hadoop.dfs.http.client.retry.policy.spec", RETRIES);
        let options = env.entry("SPARK_SUBMIT_OPTS".into()).or_default();
        options.push_str(&format!(" -Dhttp.agent={}", howdah_files::UNTYPED_AGENT));
        let secret = job.sign_in.get("HOWDAH_TOKEN").map_or("", String::as_str);
        let services = self.services().await?;
        let tokens = howdah_files::token_file(&job.caller.user, secret, self.is_tls(), &services);
        let tokens = tokens.ok_or_else(|| Error::internal("the gateway's name is too long"))?;
        let file = job.write_secret("gateway.token", &tokens).await?;
        env.insert("HADOOP_TOKEN_FILE_LOCATION".into(), file);
        if let Some(pem) = self.certificate.as_ref().filter(|_| self.is_tls()) {
            let chain: Vec<_> =
                CertificateDer::pem_file_iter(pem).and_then(Iterator::collect).map_err(
                    |error| Error::invalid(format!("cannot read {}: {error}", pem.display())),
                )?;
            let file = job.write_secret("gateway.jks", &trust_store::jks(&chain)).await?;
            // Hadoop 3.3 takes these only from a file on the class path.
            job.write_secret(TLS_SETTINGS, trust_store::settings(&file).as_bytes()).await?;
            submission.conf.set("spark.hadoop.hadoop.ssl.client.conf", TLS_SETTINGS);
            let rest = submission.conf.get(CLASS_PATH).map(|rest| format!(":{rest}"));
            let class_path = format!("{}{}", job.dir.display(), rest.unwrap_or_default());
            submission.conf.set(CLASS_PATH, &class_path);
        }
        Ok(())
    }

    /// Hadoop looks a token up by address, or by name if its site says so.
    async fn services(&self) -> Result<Vec<String>> {
        let url = Url::parse(&self.url).map_err(Error::internal)?;
        let port = url.port_or_known_default().unwrap_or_default();
        let mut services = vec![self.authority().to_owned()];
        for address in tokio::net::lookup_host(self.authority()).await? {
            services.push(match address.ip() {
                std::net::IpAddr::V4(ip) => format!("{ip}:{port}"),
                std::net::IpAddr::V6(ip) => {
                    format!("{}:{port}", ip.segments().map(|part| format!("{part:x}")).join(":"))
                }
            });
        }
        services.dedup();
        Ok(services)
    }
}
