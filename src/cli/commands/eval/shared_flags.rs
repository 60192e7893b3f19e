use crate::model::Scalar;
use std::time::Duration;

#[derive(clap::Args)]
pub struct SharedFlags {
    /// Work on at most N commits or trials at once
    #[arg(short = 'j', value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    pub parallel: u16,
    /// The time that each install and check may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = |text: &str| Duration::from_json(&text.into()))]
    pub check_timeout: Duration,
    /// Have the kernel hold every install, agent and check to its throwaway repo
    #[arg(long)]
    pub sandbox: bool,
}
