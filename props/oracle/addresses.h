// The addresses that a plan names, listed one by one, for the brute-force enumeration.

#pragma once

#include "props/oracle/brute_force.h"

namespace fuseproof::test {

using checker::Hazard;
using Point = std::vector<int64_t>;
using Addresses = std::vector<int64_t>;

class Findings {
 public:
  void add(Hazard hazard, const std::string& step = "", const std::string& space = "", int64_t byte = -1) {
    hazards_.emplace(hazard, step, space, byte);
    hazards_.emplace(hazard, step, "", -1);
  }
  const Hazards& all() const { return hazards_; }

 private:
  Hazards hazards_;
};

Addresses addresses_of(const plan::Value& value);

bool is_aligned(const plan::Plan& plan, const plan::Value& value, DType dtype);

/// An element that a point of a step's domain touches. Without an index, each element is a point of its own.
struct Touch {
  Point point;
  int64_t address;
};

std::vector<Touch> touches_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access,
                              Findings& findings);

Addresses addresses_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access, Findings& findings);

}  // namespace fuseproof::test
