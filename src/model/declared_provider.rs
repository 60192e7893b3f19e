use super::ProviderKind;

/// A provider as a configuration or a playbook gives it.
#[derive(Clone, Debug, Default)]
pub struct DeclaredProvider {
    pub kind: Option<ProviderKind>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub models: Vec<(String, String)>,
}
