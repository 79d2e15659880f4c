#pragma once

// The JSON form of what jobs send and of what a campaign's folder stores (docs/campaigns.md).
// Text that is not such a record is bad input.

#include <string>

namespace fuseproof::fuzz {

struct CaseReport;
struct Finding;
struct Inquiry;
struct Progress;

/// Of `finding.json` and of the progress files.
inline constexpr int kCampaignFormatVersion = 1;

std::string encode(const CaseReport& report);
std::string encode(const Inquiry& inquiry);
std::string encode(const Finding& finding);
std::string encode(const Progress& progress);

CaseReport decode_case_report(const std::string& text);
Inquiry decode_inquiry(const std::string& text);
Finding decode_finding(const std::string& text);
Progress decode_progress(const std::string& text);

}  // namespace fuseproof::fuzz
