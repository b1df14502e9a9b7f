"""When this model leaves its domain, does its confidence fall with its accuracy? Where is it blind?"""

from leery.auditing.auditor import audit
from leery.auditing.model_audit import audit_model
from leery.auditing.overall import Audit, AuditRecord

__all__ = ["Audit", "AuditRecord", "audit", "audit_model"]
