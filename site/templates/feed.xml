<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:stackmatrix:transitions</id>
<title>stackmatrix: breaks and fixes</title>
<author><name>stackmatrix</name></author>
<link href="index.html"/>
<updated>{{ updated | instant }}</updated>
{% for time, finding in entries %}
<entry>
  <id>urn:stackmatrix:transition:{{ finding.id }}</id>
  <title type="text">{{ finding.after.label }}: {{ wording.event(finding.transition) }}</title>
  <link href="{% if finding.after.outcome %}{{ finding.after | link }}{% else %}repros/{{ finding.after.repro.name | slug }}.html{% endif %}"/>
  <updated>{{ time | instant }}</updated>
  <summary type="text">{{ finding.transition.failing.judgement.summary }} ({{ finding.view }})</summary>
</entry>
{% endfor %}
</feed>
