use_path_prefixes_for_title_model_names: false
# Problem documents are JSON under another media type.
content_type_overrides:
  application/problem+json: application/json
  video/mp4: application/octet-stream
# The generator would otherwise reformat its output with whichever ruff is on the PATH.
post_hooks: []
