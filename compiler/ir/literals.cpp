#include "compiler/ir/literals.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace fuseproof {

Argument number_from(const Token& token) {
  std::string_view text = token.text;
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text == "inf") return {std::numeric_limits<double>::infinity()};
  if (text == "-inf") return {-std::numeric_limits<double>::infinity()};
  const auto read = [&](auto number) -> Argument {
    const auto [end, status] = std::from_chars(text.begin(), text.end(), number);
    if (status == std::errc::result_out_of_range) bad_input(token.loc, "{} does not fit in 64 bits", token.text);
    if (status != std::errc{} || end != text.end()) bad_input(token.loc, "'{}' is not a number", token.text);
    return {number};
  };
  return text.find_first_of(".eE") == std::string_view::npos ? read(int64_t{0}) : read(0.0);
}

Argument constant_from(const Token& word) {
  if (word.text == "true" || word.text == "True") return {true};
  if (word.text == "false" || word.text == "False") return {false};
  if (word.text == "none" || word.text == "None") return {};
  if (word.text == "inf") return {std::numeric_limits<double>::infinity()};
  if (word.text == "nan") return {std::numeric_limits<double>::quiet_NaN()};
  if (const auto dtype = dtype_spelled(word.text)) return {*dtype};
  bad_input(word.loc,
            "'{}' is not an argument: values start with '%', the constants are true, false, none, inf and nan, and the "
            "dtypes are bool, u8, i8, i32, i64, f16, bf16, f32 and f64",
            word.text);
}

std::optional<DType> dtype_spelled(std::string_view word) {
  using enum DType;
  constexpr auto kTorchNames = std::to_array<std::pair<std::string_view, DType>>({{"uint8", U8},
                                                                                  {"int8", I8},
                                                                                  {"int32", I32},
                                                                                  {"int", I32},
                                                                                  {"int64", I64},
                                                                                  {"long", I64},
                                                                                  {"float16", F16},
                                                                                  {"half", F16},
                                                                                  {"bfloat16", BF16},
                                                                                  {"float32", F32},
                                                                                  {"float", F32},
                                                                                  {"float64", F64},
                                                                                  {"double", F64}});
  // Python's own `int` and `float` have 64 bits, and torch's have 32.
  if (word == "int" || word == "float") return std::nullopt;
  if (word.starts_with("torch.")) word.remove_prefix(6);
  const auto* found = std::ranges::find(kTorchNames, word, &std::pair<std::string_view, DType>::first);
  return found != kTorchNames.end() ? found->second : dtype_named(word);
}

}  // namespace fuseproof
