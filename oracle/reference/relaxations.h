// The liberties that a profile may grant. docs/numerics.md gives the evidence for each.
//
// They stand apart from profile.h, so that a new one recompiles only the rules that apply them.

#pragma once

#include <array>

#include "oracle/reference/profile.h"

namespace fuseproof::reference {

enum class Relaxation : uint8_t {
  NarrowAccumulation,
  NarrowSteps,
  RoundedScalars,
  UncastMeans,
  DroppedCasts,
  Reciprocals,
  LooseFunctions,
  ShiftedMoments,
  RoundedQuotients,
  UnsignedZeros,
  UnseenSharing,
  VectorForms,
  NarrowScans,
  InvertedDivisors,
  ApproximateDivision,
  LateScales,
  FoldedConstants,
  NarrowProducts,
  FusedBiases,
  Polynomials,
  AbsoluteErrors,
  ReciprocalDivision,
  Regrouping,
  FlushedSubnormals,
  UnorderedNans,
  UnspecifiedNans,
  UnspecifiedOverflow,
  NarrowIntegers,
};

inline constexpr auto kRelaxationNames = std::to_array<std::string_view>(
    {"narrow-accumulation", "narrow-steps",         "rounded-scalars", "uncast-means",       "dropped-casts",
     "reciprocals",         "loose-functions",      "shifted-moments", "rounded-quotients",  "unsigned-zeros",
     "unseen-sharing",      "vector-forms",         "narrow-scans",    "inverted-divisors",  "approximate-division",
     "late-scales",         "folded-constants",     "narrow-products", "fused-biases",       "polynomials",
     "absolute-errors",     "reciprocal-division",  "regrouping",      "flushed-subnormals", "unordered-nans",
     "unspecified-nans",    "unspecified-overflow", "narrow-integers"});

}  // namespace fuseproof::reference
