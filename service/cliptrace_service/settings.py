"""Deployment settings: each field is read from the variable CLIPTRACE_<FIELD>."""

import base64
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    HttpUrl,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from cliptrace.concepts.records import Models
from cliptrace.core.errors import InvalidInputError
from cliptrace.core.limits import Limits
from cliptrace.text.tasks import SPEECH_MODEL

_PREFIX = "CLIPTRACE_"
_HOUR_S = 3600
# The minimum that the Standard Webhooks specification allows.
_MIN_WEBHOOK_SECRET_BYTES = 24

Seconds = Annotated[float, Field(gt=0, le=365 * 24 * _HOUR_S)]
Size = Annotated[ByteSize, Field(gt=0)]
Urls = Annotated[
    tuple[HttpUrl, ...],
    NoDecode,
    BeforeValidator(lambda value: value.split() if isinstance(value, str) else value),
]


class Settings(BaseSettings):
    """The server's settings. docs/operations.md describes each one and its trade-off."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    admin_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    retention_days: Annotated[float, Field(gt=0, le=36500)] | None = None
    stop_grace_s: PositiveInt = 30

    max_query_size: Size = ByteSize(16 << 30)
    max_reference_size: Size = ByteSize(1 << 40)
    max_duration_s: Seconds = Limits.max_duration_s
    max_pixels: PositiveInt = Limits.max_pixels
    max_streams: PositiveInt = Limits.max_streams
    search_timeout_s: Seconds = 4 * _HOUR_S
    job_timeout_s: Seconds = 24 * _HOUR_S
    header_timeout_s: Seconds = 10
    upload_idle_s: Seconds = 60
    min_upload_rate: Size = ByteSize(1000)
    min_free_space: ByteSize | None = None

    max_connections: PositiveInt = 2048
    max_searches: PositiveInt = 64
    max_uploads: PositiveInt = 64
    max_queued_jobs: PositiveInt = 1000
    job_attempts: PositiveInt = 3
    job_lease_s: Seconds = 15

    speech_model: str = SPEECH_MODEL
    image_model: str = Models.image
    word_model: str = Models.words

    webhook_urls: Urls = ()
    webhook_secret: SecretStr | None = None

    @field_validator("admin_key")
    @classmethod
    def _validate_admin_key(cls, key: SecretStr | None) -> SecretStr | None:
        """Return `key` without surrounding whitespace. It must be a valid header value."""
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("the key must consist of printable ASCII characters")
        return SecretStr(text)

    @field_validator("webhook_secret")
    @classmethod
    def _validate_webhook_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            encoded = secret.get_secret_value().removeprefix("whsec_")
            if len(base64.b64decode(encoded, validate=True)) < _MIN_WEBHOOK_SECRET_BYTES:
                raise ValueError(
                    f"the secret must be base64 of at least {_MIN_WEBHOOK_SECRET_BYTES} bytes"
                )
        return secret

    @model_validator(mode="after")
    def _require_webhook_secret(self) -> Self:
        if self.webhook_urls and self.webhook_secret is None:
            raise ValueError(
                f"{_PREFIX}WEBHOOK_URLS needs {_PREFIX}WEBHOOK_SECRET: `openssl rand -base64 32`"
            )
        return self

    @property
    def limits(self) -> Limits:
        """The limits on decoded media."""
        return Limits(
            max_duration_s=self.max_duration_s,
            max_pixels=self.max_pixels,
            max_streams=self.max_streams,
        )

    @property
    def retention(self) -> timedelta | None:
        """How long runs and finished jobs are kept, or None for no limit."""
        return timedelta(days=self.retention_days) if self.retention_days else None


def read_settings() -> Settings:
    """Return the settings from the environment.

    Raise `InvalidInputError` naming the invalid variable but not its value, which may be a secret.
    """
    try:
        return Settings()
    except ValidationError as error:
        first_error = error.errors()[0]
        variable = f"{_PREFIX}{first_error['loc'][0]}: ".upper() if first_error["loc"] else ""
        raise InvalidInputError(
            variable + first_error["msg"].removeprefix("Value error, ")
        ) from None
