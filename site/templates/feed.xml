<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:stackmatrix:transitions</id>
<title>stackmatrix: breaks and fixes</title>
<author><name>stackmatrix</name></author>
<link href="index.html"/>
<updated>{{ updated | instant }}</updated>
{% for time, change in entries %}
<entry>
  <id>urn:stackmatrix:transition:{{ change.id }}</id>
  <title type="text">{{ change.after.label }}: {{ wording.event(change.transition) }}</title>
  <link href="{% if change.after.outcome %}{{ change.after | link }}{% else %}{{ repro_path(change.after.repro) }}{% endif %}"/>
  <updated>{{ time | instant }}</updated>
  <summary type="text">{{ wording.what_fails(change.transition) }} ({{ change.view | view }})</summary>
</entry>
{% endfor %}
</feed>
