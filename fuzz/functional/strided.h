// Reads and writes a strided part of a dense value, with the operators that every array compiler has.

#pragma once

#include "compiler/plan/call.h"
#include "fuzz/functional/writer.h"

namespace fuseproof::fuzz::functional {

/// The elements that `view` names in `whole`, which stands for its storage. They may be of another dtype.
ValueId extracted(Writer& out, ValueId whole, const TensorRef& view);

/// `whole` with those elements replaced by `part`, which has the view's dtype and shape.
ValueId inserted(Writer& out, ValueId whole, const TensorRef& view, ValueId part);

ValueId reshaped(Writer& out, ValueId value, const Shape& shape);
ValueId broadcast(Writer& out, ValueId value, const Shape& shape);
/// The same bytes as another dtype. If the width changes, so does the last axis.
ValueId reinterpreted(Writer& out, ValueId value, DType dtype);

}  // namespace fuseproof::fuzz::functional
