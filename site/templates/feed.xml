<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:stackmatrix:transitions</id>
<title>stackmatrix: breaks and fixes</title>
<author><name>stackmatrix</name></author>
<link href="{{ site_url }}index.html"/>
{% if site_url %}<link rel="self" href="{{ site_url }}feed.xml"/>
{% endif %}
<updated>{{ updated | instant }}</updated>
{% for time, change in entries %}
<entry>
  <id>urn:stackmatrix:transition:{{ change.id }}</id>
  <title type="text">{{ change.after.title }}{% if change.after.outcome %} ({{ change.after.case }}){% endif %}: {{ wording.event(change.transition) }}</title>
  <link href="{{ site_url }}{% if change.after.outcome %}{{ change.after | link }}{% else %}{{ repro_path(change.after.repro) }}{% endif %}"/>
  <updated>{{ time | instant }}</updated>
  <summary type="text">{{ wording.what_fails(change.transition) }} ({{ change.view | view }})</summary>
</entry>
{% endfor %}
{% for comparison in comparisons if not comparison.only %}
<entry>
  <id>urn:stackmatrix:{{ comparison_path(comparison) }}</id>
  <title type="text">{{ comparing.headline(comparison) }}</title>
  <link href="{{ site_url }}{{ comparison_path(comparison) }}"/>
  <updated>{{ comparison.time | instant }}</updated>
  <summary type="text">{{ comparison.regressions | map(attribute="title") | join("; ") }}</summary>
</entry>
{% endfor %}
</feed>
