#pragma once

#include "oracle/reference/expectation.h"
#include "props/support.h"

namespace fuseproof::test {

/// A program whose result a test may spoil before it is judged.
class Judged {
 public:
  explicit Judged(const std::string& text)
      : program_(program_of(text)),
        strict_(reference::expected_result(program_, 0)),
        expectation_(program_, 0, strict_) {}

  CallData right() const { return strict_.to_data(); }

  /// Fills the storage of the first output, or else that of the first input.
  CallData filled_with(double real) const {
    CallData data = right();
    const TensorRef& tensor = data.outputs.empty() ? data.inputs[0] : data.outputs[0];
    Bytes& bytes = data.storages[tensor.storage];
    for (size_t at = 0; at < bytes.size(); at += static_cast<size_t>(size_of(tensor.type.dtype)))
      reference::store(&bytes[at], tensor.type.dtype, {.real = real});
    return data;
  }

  reference::Comparison judge(const CallData& actual, const reference::Profile& allowed = {}) {
    return expectation_.judge(actual, allowed);
  }
  std::string mismatch(const CallData& actual) { return judge(actual).mismatch.value_or(""); }

 private:
  Program program_;
  reference::Call strict_;
  reference::Expectation expectation_;
};

}  // namespace fuseproof::test
