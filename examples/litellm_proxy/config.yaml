# litellm --config examples/litellm_proxy/config.yaml
#
# The vendors' keys come from ANTHROPIC_API_KEY and OPENAI_API_KEY, and clients send LITELLM_MASTER_KEY.
# toolrank's own settings are environment variables too,
# such as TOOLRANK_PINNED and TOOLRANK_STORE: see docs/litellm.md.

litellm_settings:
  callbacks: ["toolrank_litellm.callback"]

model_list:
  - model_name: opus
    litellm_params:
      model: anthropic/claude-opus-5-5
  - model_name: haiku
    litellm_params:
      model: anthropic/claude-haiku-4-5
  - model_name: gpt
    litellm_params:
      model: openai/gpt-4.1

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
