#pragma once

#include <exception>
#include <memory>
#include <string>

namespace fuseproof::checker {

/// Where the terms of the two graphs first differ.
struct Difference {
  std::string explanation;
  bool is_certain = false;  ///< If the path can be taken, the form of the terms shows that some data tell them apart.
};

/// Thrown when a difference shows while the graphs are still being run.
class DifferenceFound : public std::exception {
 public:
  explicit DifferenceFound(Difference difference) : difference_(std::make_shared<Difference>(std::move(difference))) {}
  const Difference& difference() const { return *difference_; }

 private:
  std::shared_ptr<const Difference> difference_;
};

}  // namespace fuseproof::checker
