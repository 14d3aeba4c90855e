"""The options that decide how a model picks its next token."""

from typing import Annotated

from pydantic import BaseModel, Field

_Share = Annotated[float, Field(ge=0, le=1)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]


class Sampling(BaseModel):
    """The sampling options of a resident, or of a study's lane. One that is None is left to the server."""

    temperature: Annotated[float, Field(ge=0, le=5)] | None = Field(
        None, description="The sampling temperature. If empty, the server's default for the model is used."
    )
    # Servers disagree on their default, and a penalty also falls on the prompt's last words, which name the actions.
    repeat_penalty: Annotated[float, Field(gt=0, le=2)] = Field(
        1.0, description="A value above 1 makes recently used tokens less likely."
    )
    top_k: Annotated[int, Field(ge=0, le=10**6)] | None = Field(
        None, description="Sample only from this many of the likeliest tokens. If empty, the server chooses."
    )
    top_p: _Share | None = Field(
        None,
        description=(
            "Sample only from the likeliest tokens, up to this total probability. If empty, the server chooses."
        ),
    )
    min_p: _Share | None = Field(
        None,
        description=(
            "Leave out tokens whose probability is below this fraction of the likeliest token's. If empty, the "
            "server chooses."
        ),
    )
    presence_penalty: _Penalty | None = Field(
        None, description="Makes a token less likely once it has been used. If empty, the server chooses."
    )
    frequency_penalty: _Penalty | None = Field(
        None, description="Makes a token less likely each time that it is used. If empty, the server chooses."
    )

    def sampling_options(self) -> dict[str, float]:
        """Returns the options that have a value, by their names in Ollama and llama.cpp."""
        return self.model_dump(include=set(Sampling.model_fields), exclude_none=True)

    def default_sampling(self) -> set[str]:
        """Returns the names of the options that are at their defaults."""
        return {name for name, field in Sampling.model_fields.items() if getattr(self, name) == field.default}
