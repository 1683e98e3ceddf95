"""The Open Inference Protocol's (KServe v2) messages."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from sigchart.schemas.common import Reply

Size = Annotated[int, Field(ge=0, le=2**31)]


class Message(BaseModel):
    """Members that are not listed are ignored, since clients add their own."""

    model_config = ConfigDict(frozen=True, strict=True)


class InputParameters(Message):
    binary_data_size: Size | None = None


class InferenceInput(Message):
    name: str = Field(examples=["path_gain_db"])
    shape: list[Size] = Field(max_length=4, examples=[[1, 3]])
    datatype: str = Field(examples=["FP32"])
    parameters: InputParameters = InputParameters()
    data: list[Any] | None = Field(None, examples=[[-71.5, -80.2, -66.0]])


class OutputParameters(Message):
    binary_data: bool | None = None


class WantedOutput(Message):
    name: str = Field(examples=["position"])
    parameters: OutputParameters = OutputParameters()


class RequestParameters(Message):
    binary_data_output: bool = False


class InferenceRequest(Message):
    id: str | None = Field(None, max_length=1024)
    parameters: RequestParameters = RequestParameters()
    inputs: list[InferenceInput] = Field(max_length=8)
    outputs: list[WantedOutput] = Field([], max_length=8)


class TensorMetadata(Reply):
    name: str
    datatype: str
    shape: list[int] = Field(description="In metadata, -1 stands for any size.")


class InferenceOutput(TensorMetadata):
    data: list[float | bool | str] = Field(description='Row-major. A refused sample has "NaN".')


class InferenceReply(Reply):
    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[InferenceOutput]


class ModelMetadata(Reply):
    name: str
    versions: list[str] = Field(description="The active one.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    properties: dict[str, str]


class ModelReadiness(Reply):
    name: str
    ready: bool


class ServerMetadata(Reply):
    name: str
    version: str
    extensions: list[str]


class InferenceError(Reply):
    error: str
