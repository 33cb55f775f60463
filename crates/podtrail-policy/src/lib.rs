//! Pod Security Standards and ValidatingAdmissionPolicies as pure functions.
