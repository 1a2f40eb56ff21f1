//! `howdah token`.

use std::{process::ExitCode, time::Duration};

use clap::Subcommand;
use howdah_client::Token;
use howdah_common::{Result, Role};
use jiff::Timestamp;

use crate::{
    context::CommandContext,
    output::{local_time, print_json, print_table},
};

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it; it is never shown again
    Create {
        /// The user that it stands for
        user: String,
        /// read, write, jobs, exec (programs on the gateway's machine) or admin
        #[arg(long = "role", value_name = "ROLE,…", value_delimiter = ',')]
        #[arg(default_value = "read,write,jobs", value_parser = parse_role)]
        roles: Vec<Role>,
        /// Its lifetime, such as 12h or 90d [default: for ever]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
        #[arg(long)]
        json: bool,
    },
    /// List tokens, without their secrets
    List {
        #[arg(long)]
        json: bool,
    },
    /// Make a token useless from now on
    Revoke {
        /// As `howdah token list` shows it
        id: String,
    },
}

fn parse_role(text: &str) -> Result<Role, &'static str> {
    text.trim().parse().map_err(|_| "use read, write, jobs, exec or admin")
}

impl TokenCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let gateway = context.gateway().await?;
        match self {
            Self::Create { user, roles, expires, json } => {
                let token = gateway.create_token(&user, &roles, expires).await?;
                if json {
                    print_json(&token)?;
                } else {
                    errln!(
                        "Token {} lets {user} use: {}. It is not shown again.",
                        token.id,
                        token.roles.join(", ")
                    );
                    outln!("{}", token.secret.unwrap_or_default());
                }
            }
            Self::List { json } => {
                let tokens = gateway.tokens().await?;
                if json {
                    print_json(&tokens)?;
                } else {
                    let header = ["ID", "USER", "ROLES", "CREATED", "STATE"];
                    print_table(header, tokens.into_iter().map(row));
                }
            }
            Self::Revoke { id } => {
                gateway.revoke_token(&id).await?;
                errln!("Token {id} is revoked.");
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(token: Token) -> [String; 5] {
    let state = match token.expires_at {
        _ if token.revoked => "revoked".into(),
        Some(end) if end <= Timestamp::now() => "expired".into(),
        Some(end) => format!("valid until {}", local_time(end)),
        None => "valid".into(),
    };
    [token.id, token.user, token.roles.join(","), local_time(token.created_at), state]
}
