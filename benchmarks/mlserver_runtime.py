"""MLServer's runtime for a sigchart `position.onnx`. It runs in MLServer's own environment."""

import base64
import io

import numpy as np
import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Positions(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        self.names = [each.name for each in self.session.get_outputs()]
        return True

    async def predict(self, payload):
        (given,) = payload.inputs
        if given.datatype == "BYTES":
            cir = np.load(io.BytesIO(base64.b64decode(given.data[0])))
        else:
            cir = NumpyCodec.decode_input(given)
        results = zip(self.names, self.session.run(None, {"cir": cir}), strict=True)
        outputs = [NumpyCodec.encode_output(name, array) for name, array in results]
        return InferenceResponse(model_name=self.name, outputs=outputs)
