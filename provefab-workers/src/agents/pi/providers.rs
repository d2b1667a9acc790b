//! The hosts and key variables of Pi's providers.

/// A provider, its usual key variable, and the hosts of its models and of its token renewal.
const PROVIDERS: [(&str, &str, &[&str]); 22] = [
    ("anthropic", "ANTHROPIC_API_KEY", &["api.anthropic.com", "platform.claude.com"]),
    ("baseten", "BASETEN_API_KEY", &["inference.baseten.co"]),
    ("cerebras", "CEREBRAS_API_KEY", &["api.cerebras.ai"]),
    ("deepseek", "DEEPSEEK_API_KEY", &["api.deepseek.com"]),
    ("fireworks", "FIREWORKS_API_KEY", &["api.fireworks.ai"]),
    ("github-copilot", "COPILOT_GITHUB_TOKEN", &["*.githubcopilot.com", "api.github.com"]),
    ("google", "GEMINI_API_KEY", &["generativelanguage.googleapis.com"]),
    ("groq", "GROQ_API_KEY", &["api.groq.com"]),
    ("huggingface", "HF_TOKEN", &["router.huggingface.co"]),
    ("kimi-coding", "KIMI_API_KEY", &["api.kimi.com", "auth.kimi.com"]),
    ("minimax", "MINIMAX_API_KEY", &["api.minimax.io"]),
    ("mistral", "MISTRAL_API_KEY", &["api.mistral.ai"]),
    ("moonshotai", "MOONSHOT_API_KEY", &["api.moonshot.ai"]),
    ("nvidia", "NVIDIA_API_KEY", &["integrate.api.nvidia.com"]),
    ("openai", "OPENAI_API_KEY", &["api.openai.com", "auth.openai.com"]),
    ("openai-codex", "", &["chatgpt.com", "auth.openai.com"]),
    ("opencode", "OPENCODE_API_KEY", &["opencode.ai"]),
    ("openrouter", "OPENROUTER_API_KEY", &["openrouter.ai"]),
    ("together", "TOGETHER_API_KEY", &["api.together.ai"]),
    ("vercel-ai-gateway", "AI_GATEWAY_API_KEY", &["ai-gateway.vercel.sh"]),
    ("xai", "XAI_API_KEY", &["api.x.ai", "auth.x.ai"]),
    ("zai", "ZAI_API_KEY", &["api.z.ai"]),
];

pub(super) fn hosts(provider: &str) -> Option<&'static [&'static str]> {
    PROVIDERS.iter().find(|(name, ..)| *name == provider).map(|(.., hosts)| *hosts)
}

/// The variable that holds `provider`'s key: `MY_HOST_API_KEY` for an unlisted `my-host`.
pub(crate) fn key_variable(provider: &str) -> String {
    match PROVIDERS.iter().find(|(name, ..)| *name == provider) {
        Some((_, variable, _)) => (*variable).into(),
        None => {
            provider.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_") + "_API_KEY"
        }
    }
}
