"""How the service is set up: `CLSI_…` environment variables. Importing this loads no numeric library."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from clsi_server.errors import Misconfigured
from clsi_server.extras import install_command
from clsi_server.limits import SEGMENT_BYTES, Limits

# An entry of a Postgres index holds 2,704 bytes, of which its header, the collection and the id's length take 16.
_POSTGRES_ID_BYTES = 2688
_URL, _HUB_NAME = re.compile(r"https?://", re.IGNORECASE), re.compile(r"\w[\w.-]*/[\w.-]+")


class Config(BaseSettings):
    """Field `x` is `CLSI_X`, and limit `y` is `CLSI_LIMITS_Y`. An empty variable counts as unset."""

    model_config = SettingsConfigDict(
        env_prefix="CLSI_", env_nested_delimiter="_", env_nested_max_split=1, env_ignore_empty=True, frozen=True
    )

    data_dir: Path = Path("clsi-data")
    database_url: str | None = Field(None, repr=False)
    index_url: str | None = Field(None, repr=False)
    dask_address: str | None = None
    admin_key: str | None = Field(None, repr=False)
    embedder: str | None = Field(None, repr=False)
    embedder_model: str | None = None
    embedder_key: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    cors_origins: Annotated[list[str], NoDecode] = []
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    limits: Limits = Limits()
    concurrent_uploads: int = Field(4, ge=1)
    slow_searches: int = Field(4, ge=1)
    segment_bytes: int = Field(SEGMENT_BYTES, ge=10_000, le=2**30)
    open_collections: int = Field(256, ge=1)  # in each process
    idle_seconds: float = Field(900, gt=0)  # a collection that goes unused for this long is closed
    lease_seconds: float = Field(15, gt=0)  # a job whose worker is silent for this long passes to another

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, origins: object) -> object:
        return origins.replace(",", " ").split() if isinstance(origins, str) else origins

    @field_validator("embedder")
    @classmethod
    def _usable_embedder(cls, embedder: str | None) -> str | None:
        if embedder and not _URL.match(embedder):
            if not (Path(embedder).is_dir() or _HUB_NAME.fullmatch(embedder)):
                raise ValueError("it is no folder, no http or https URL, and no model's name such as `owner/model`")
            if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
                raise ValueError(f"a model needs the extra `embed`. Run: {install_command('embed')}")
        return embedder

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> str:
        return str(level).lower()

    @field_validator("limits")
    @classmethod
    def _positive(cls, limits: Limits) -> Limits:
        if wrong := [name for name, limit in vars(limits).items() if limit < 1]:
            raise ValueError(f"{', '.join(wrong)} must be at least 1")
        return limits

    @field_validator("limits")
    @classmethod
    def _ids_fit_the_database(cls, limits: Limits, others: ValidationInfo) -> Limits:
        if limits.id_bytes > _POSTGRES_ID_BYTES and (others.data.get("database_url") or "").startswith("postgres"):
            raise ValueError(f"CLSI_LIMITS_ID_BYTES may be at most {_POSTGRES_ID_BYTES:,}, as Postgres indexes no more")
        return limits

    @property
    def embedder_is_remote(self) -> bool:
        return bool(_URL.match(self.embedder or ""))

    @property
    def index_dir(self) -> Path:
        """Holds only what can be made again from the database."""
        return self.data_dir / "index"


def read_config() -> Config:
    """The environment's configuration, or a refusal that names each variable at fault."""
    try:
        return Config()
    except ValidationError as error:
        faults = (
            f"CLSI_{'_'.join(map(str, fault['loc'])).upper()}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise Misconfigured("invalid_configuration", ". ".join(faults)) from None
