// What a functional form claims is itself a graph without effects, so the proof of rewrites can compare the two:
//
//   graph(a parameter for each storage) {
//     copy each storage, and view the copies as the call's inputs
//     the source's statements
//     return a copy of each result, and each storage as it is now
//   }
//
// A storage that the form does not return is claimed to be unchanged. Which results share a storage is not claimed,
// since a form cannot say it.

#pragma once

#include "fuzz/functional/form.h"
#include "oracle/checker/checker.h"

namespace fuseproof::fuzz::functional {

checker::Report prove(const Function& source, const Signature& signature, const Form& form);

/// A form that is not proved is "unsupported", so that no mistake of ours is ever held against a compiler.
Form proved_form_of(const Function& source, const Signature& signature, const std::set<Op>& whole);

}  // namespace fuseproof::fuzz::functional
