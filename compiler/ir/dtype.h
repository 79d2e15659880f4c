#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fuseproof {

enum class DType : uint8_t { Bool, U8, I8, I32, I64, F16, BF16, F32, F64 };

inline constexpr std::array kAllDTypes = {DType::Bool, DType::U8,   DType::I8,  DType::I32, DType::I64,
                                          DType::F16,  DType::BF16, DType::F32, DType::F64};

constexpr std::string_view name_of(DType dtype) {
  constexpr std::array kNames = {"bool", "u8", "i8", "i32", "i64", "f16", "bf16", "f32", "f64"};
  return kNames.at(static_cast<size_t>(dtype));
}

/// Bytes in one element.
constexpr int64_t size_of(DType dtype) {
  constexpr std::array<int64_t, 9> kSizes = {1, 1, 1, 4, 8, 2, 2, 4, 8};
  return kSizes.at(static_cast<size_t>(dtype));
}

constexpr bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
constexpr bool is_float(DType dtype) { return is_half(dtype) || dtype == DType::F32 || dtype == DType::F64; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace fuseproof
