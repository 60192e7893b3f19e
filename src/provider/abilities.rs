/// What a provider enforces or offers. The blueprint names what it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub tools: bool,
    pub turns: bool,
    pub cost: bool,
    /// Whether it can be given an MCP server.
    pub team_tools: bool,
    /// Whether it runs commands in a sandbox of its own, which must then work inside flow's.
    pub own_sandbox: bool,
}
